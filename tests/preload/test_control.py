"""The kill switch: `shunt ctl`, and jobs that follow its file."""

import re

import pytest
from commands import ROOT, SHUNT, only_record, python, shunt, shunt_json, training

HELPERS = f"""
control = Path(os.environ["SHUNT_CONTROL"])
def ctl(*words):
    subprocess.run(["{SHUNT}", "ctl", *words], check=True, stdout=subprocess.DEVNULL)
def let_it_be_read():
    time.sleep(1)
"""


@pytest.fixture
def controlled(run_job, tmp_path):
    def run(source, content=b"default", **variables):
        path = tmp_path / "control"
        if content is not None:
            path.write_bytes(content)
        return run_job(
            training(source).replace("job =", HELPERS + "job =", 1),
            SHUNT_CONTROL=str(path),
            **variables,
        )

    return run


def test_ctl_changes_only_what_it_is_given(tmp_path):
    file = ["--file", tmp_path / "control"]
    assert shunt("ctl", *file, "OFF").stdout == "mode=off\n"
    assert shunt("ctl", *file, "--disable", "Permute").stdout == "mode=off\ndisable=permute\n"
    assert "permute.rows" in shunt_json("ctl", *file, "--mode", "exact")["disable"]
    assert "permute.trans" in shunt("ctl", *file, "--disable", "tranz", status=2).stderr
    assert shunt("ctl", SHUNT_CONTROL=file[1]).stdout == "mode=exact\ndisable=permute\n"
    assert shunt("ctl", *file, "default", "disable=none").stdout == "mode=default\n"
    assert "SHUNT_CONTROL" in shunt("ctl", "off", status=2).stderr


def test_ctl_replaces_a_broken_file_only_when_given_a_mode(tmp_path):
    path = tmp_path / "control"
    path.write_text("mode=of")
    assert "Give a mode" in shunt("ctl", "--file", path, "--disable", "all", status=1).stderr
    shunt("ctl", "--file", path, "off")
    assert path.read_text() == "mode=off\n"
    path.write_text("x" * 5000)
    assert "not a control file" in shunt("ctl", "--file", path, "off", status=1).stderr


@pytest.mark.parametrize(
    "content",
    [
        b"off",
        b"\xef\xbb\xbf# incident\r\n Mode = OFF # for now\r\n",
        b'SHUNT_MODE="off"',
        b"mode: on\nmode: off\n",
        b"disable=permute.trans\ndisable=permute.rows",
    ],
)
def test_a_job_follows_a_typed_file_from_its_first_call(controlled, content):
    assert controlled("assert not job.layer()", content).stderr == ""


def test_a_change_waits_for_the_end_of_the_step_in_both_directions(controlled):
    controlled("""
        job.step()
        for word, before in ("off", True), ("on", False), ("disable=permute", True):
            assert job.layer() == before
            ctl(word)
            let_it_be_read()
            job.launch(OPTIMIZER_KERNEL)  # with no backward pass before it, this ends no step
            assert job.backward() == job.layer() == before
            job.optimize()
            assert job.step() != before
    """)


def test_a_captured_optimiser_ends_no_step(run_job):
    source = """
        job.step()
        job.library.standin_set_capturing(ctypes.c_void_p(0x5000), True)
        job.backward()
        job.optimize(stream=0x5000)
    """
    assert only_record(run_job(training(source)).directory)["steps"] == 1


def test_a_job_without_steps_follows_within_two_seconds(controlled):
    job = controlled("""
        assert job.layer()
        ctl("off")
        assert wait_until(lambda: not job.layer()) < 2
    """)
    assert only_record(job.directory)["mode"] == "off"


def test_a_job_that_has_stopped_stepping_follows_too(controlled):
    controlled("job.step(); ctl('off'); wait_until(lambda: not job.layer())")


def test_a_bad_or_missing_file_keeps_the_last_good_state_and_warns_once(controlled):
    source = """
        assert not job.layer()
        for spoil in lambda: control.write_text("mode=on\\nturbo"), control.unlink:
            spoil()
            let_it_be_read()
            assert not job.layer()
        ctl("on")
        wait_until(job.layer)
    """
    malformed, missing = controlled(source, b"off").stderr.splitlines()
    assert "turbo" in malformed and "No such file" in missing


def test_the_file_cannot_overrule_the_canary_or_a_bad_option(controlled):
    controlled("assert not job.layer()", b"on", SHUNT_CANARY="0%", SHUNT_JOB_ID="1")
    controlled("assert not job.layer()", b"on", SHUNT_DISABLE="permut")
    controlled("assert not job.layer()", b"on", SHUNT_DISABLE="permute")


def test_the_manuals_variables_work_with_a_configmaps_link_swap(run_job, tmp_path):
    manual = (ROOT / "docs" / "rollout.md").read_text()
    slurm = re.findall(r"^export (SHUNT_\w+)=(\S+)$", manual, re.MULTILINE)
    kubernetes = re.findall(r'\{name: (SHUNT_\w+), value: "?([^"}]+)', manual)
    mount = tmp_path / "mount"
    for version, mode in ("..1", "default"), ("..2", "off"):
        (mount / version).mkdir(parents=True)
        (mount / version / "control").write_text(shunt("ctl", "--file", "-", mode).stdout)
    (mount / "control").symlink_to("..data/control")
    source = f"""
        os.chdir("{mount}")
        os.symlink("..1", "..next"); os.rename("..next", "..data")
        job.launch("kernel")
        wait_for_record('"mode":"observe"')
        os.symlink("..2", "..next"); os.rename("..next", "..data")
        wait_for_record('"mode":"off"')
    """
    for example in dict(slurm), dict(kubernetes):
        del example["SHUNT_DIR"]
        example |= {"SHUNT_CONTROL": str(mount / "control"), "SLURM_JOB_ID": "1"}
        assert len(example) == 4 and run_job(training(source), **example).stderr == ""


def test_launches_and_steps_make_no_system_call(tmp_path):
    (tmp_path / "control").write_text("default")
    source = """
        def step():
            job.launch("softmax_backward")
            job.optimize()
        step()
        os.getppid()
        [step() for _ in range(500)]
        os.getppid()
    """
    log = tmp_path / "calls"
    _, *job = python(source)
    main_thread = ["strace", "-o", log, "-e", "trace=!%memory"]
    summary = shunt_json("run", *main_thread, *job, SHUNT_CONTROL=tmp_path / "control")
    assert summary["jobs"][0]["steps"] == 501
    _, between, _ = re.split(r"getppid.*\n", log.read_text())
    assert between == ""
