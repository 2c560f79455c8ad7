"""`shunt ctl` and the text of the control file. test_control.py has the jobs that follow it."""

import fcntl
import os
import subprocess

import pytest
from commands import SHUNT, shunt, shunt_json


@pytest.fixture
def path(tmp_path):
    return tmp_path / "control"


def ctl(path, *arguments, **how):
    return shunt("ctl", "--file", path, *arguments, **how)


def test_it_changes_only_what_it_is_given(path):
    assert ctl(path, "OFF").stdout == "mode=off\n"
    assert ctl(path, "--disable", "Permute").stdout == "mode=off\ndisable=permute\n"
    assert "permute.rows" in shunt_json("ctl", "--file", path, "--mode", "exact")["disable"]
    assert "permute.trans" in ctl(path, "--disable", "tranz", status=2).stderr
    ctl(path, "--disable", "", status=2)
    assert shunt("ctl", SHUNT_CONTROL=path).stdout == "mode=exact\ndisable=permute\n"
    assert ctl(path, "default", "disable=none").stdout == "mode=default\n"
    assert "SHUNT_CONTROL" in shunt("ctl", "off", status=2).stderr


@pytest.mark.parametrize("key", ["disable", "enable"])
def test_rules_add_up_until_none_empties_the_list(path, key):
    ctl(path, f"--{key}", "matmul.pad")
    assert ctl(path, f"--{key}", "reduce").stdout == f"mode=default\n{key}=reduce,matmul.pad\n"
    assert ctl(path, f"--{key}", "none,reduce").stdout == f"mode=default\n{key}=reduce\n"


def test_a_mistake_beside_off_does_not_hold_it_up(path):
    assert "now off" in ctl(path, "off", "--disable", "tranz", status=2).stderr
    assert path.read_text() == "mode=off\n"


def test_what_another_version_disabled_stays_disabled(path):
    path.write_text("disable=future.rule,all")
    assert "future.rule" in ctl(path, "exact").stderr
    assert path.read_text() == "mode=exact\ndisable=all,future.rule\n"
    assert "future.rule" in shunt_json("ctl", "--file", path)["disable"]


def test_a_faulty_file_keeps_its_lines_until_a_mode_is_given(path):
    path.write_text("mode=of")
    assert "mode=of" in ctl(path, "--disable", "reduce").stderr
    assert path.read_text() == "mode=of\ndisable=reduce\n"
    assert "Give a mode" in ctl(path, "--disable", "none", status=1).stderr
    ctl(path, "off")
    assert path.read_text() == "mode=off\ndisable=reduce\n"


def test_a_file_that_was_named_by_mistake_is_left_alone(path):
    path.write_text("import torch\n" * 400)
    assert "not a control file" in ctl(path, "off", status=1).stderr
    assert "not a control file" in ctl(path.parent, "off", status=1).stderr
    assert path.read_text() == "import torch\n" * 400


def test_commands_at_the_same_time_lose_nothing(path):
    rules = shunt_json("ctl", "--file", "-", "--disable", "all")["disable"]
    for _ in range(10):
        path.unlink(missing_ok=True)
        commands = [
            subprocess.Popen([SHUNT, "ctl", "--file", path, word], stdout=subprocess.DEVNULL)
            for word in ["off", *(f"--disable={rule}" for rule in rules)]
        ]
        assert not any([command.wait() for command in commands])
        assert path.read_text() == "mode=off\ndisable=all\n"


def test_a_lock_that_is_never_released_does_not_block_it(path):
    with path.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "locked" in ctl(path, "off").stderr
    assert path.read_text() == "mode=off\n"


def test_it_works_where_no_new_file_can_be_made(path):
    def spoil_the_temporary_file():
        path.with_name(f"control.{os.getpid()}.tmp").symlink_to("/dev/full")

    path.write_text("mode=default # a longer text")
    before = path.stat().st_ino
    subprocess.run([SHUNT, "ctl", "--file", path, "off"], preexec_fn=spoil_the_temporary_file)
    assert (path.read_text(), path.stat().st_ino) == ("mode=off\n", before)


@pytest.mark.parametrize(
    "content",
    [
        "export SHUNT_MODE=off\nexport SHUNT_DISABLE='reduce, matmul.pad'",
        '#!/bin/sh\nexport SHUNT_DISABLE="reduce matmul.pad" SHUNT_MODE="off";',
        "declare -x SHUNT_MODE=off && setenv SHUNT_DISABLE reduce,matmul.pad",
        "mode: false\ndisable:\n  - reduce\n  - matmul.pad\n",
        '{\n "mode": "off",\n "disable": [\n  "reduce",\n  "matmul.pad"\n ]\n}',
        "--disable reduce --disable=matmul.pad --mode off",
        "disable=reduce,\\\n matmul.pad\n'OFF'",
        "mode\u00a0=\u00a0\u201coff\u201d\rdisable+=reduce;disable=matmul.pad.",
        "# why\n" * 2000 + "disable=reduce,matmul.pad\noff",
    ],
    ids=range(9),
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_as_people_write_it(path, content, encoding):
    path.write_text(content, encoding)
    done = ctl(path)
    assert (done.stdout, done.stderr) == ("mode=off\ndisable=reduce,matmul.pad\n", "")


def modes(path, *jobs):
    return [shunt_json("ctl", "--file", path, "--job", job)["mode"] for job in jobs]


def test_one_file_allows_some_jobs_and_stops_another(path):
    ctl(path, "observe")
    ctl(path, "--job", "llama-*", "--job", "4711[3]", "on", "--disable", "reduce")
    done = ctl(path, "--job", "llama-bad", "off")
    lines = ["mode=observe", "job=llama-*,4711[3] mode=on disable=reduce", "job=llama-bad mode=off"]
    assert done.stdout.splitlines() == path.read_text().splitlines() == lines
    jobs = "Llama-7", "4711[3]", "llama-bad", "other"
    assert modes(path, *jobs) == ["on", "on", "off", "observe"]
    assert ctl(path, "--job", "llama-7").stdout == "mode=on\ndisable=reduce\n"
    assert [row["mode"] for row in shunt_json("ctl", "--file", path)["jobs"]] == ["on", "off"]

    ctl(path, "--job", "LLAMA-BAD", "default")
    assert path.read_text().splitlines() == lines[:2]


def test_off_stops_every_job_and_forgets_no_line(path):
    ctl(path, "--job", "good", "on")
    ctl(path, "--job", "bad", "off")
    ctl(path, "off")
    assert modes(path, "good", "bad", "other") == ["off"] * 3
    ctl(path, "--job", "good", "--disable", "matmul")
    ctl(path, "--job", "late job #2", "exact")
    assert modes(path, "good", "late job #2", "other") == ["off", "exact", "off"]
    ctl(path, "default")
    assert modes(path, "good", "bad", "late job #2", "other") == ["on", "off", "exact", "default"]
    path.write_text(path.read_text() + "off\n")
    assert modes(path, "good", "late job #2") == ["off"] * 2


@pytest.mark.parametrize(
    "line",
    [
        "\ufeff JOB = a  OFF  # for now\r\n",
        "job: b, a, mode: off",
        "--job 'a' off",
        '- {"job": "?", "mode": "off"}',
        "SHUNT_JOB_ID=a; SHUNT_MODE=off",
    ],
)
def test_a_jobs_line_as_people_type_it(path, line):
    path.write_text(line)
    assert modes(path, "a", "other") == ["off", "default"]


def test_mistakes_about_jobs_are_named_and_lose_nothing(path):
    for pattern in "", " , ", "a\nmode=on", 'a"b', "a" * 600:
        assert "--job takes" in ctl(path, "--job", pattern, "off", status=2).stderr
    assert not path.exists()
    path.write_text("job=a\n")
    assert "on the same line" in ctl(path, status=1).stderr
    assert "for all jobs" in ctl(path, "--job", "b", "on", status=1).stderr
    ctl(path, "--job", "b", "off")
    assert path.read_text() == "job=a\n\njob=b mode=off\n"

    path.write_text("".join(f"job={number:0400} mode=on\n" for number in range(149)))
    assert "one pattern" in ctl(path, "--job", "a", "on", status=1).stderr
    ctl(path, "off")
    assert modes(path, "0" * 400) == ["off"]
