"""The kill switch: jobs that follow the control file."""

import re

import pytest
from commands import ROOT, SHUNT, only_record, python, shunt, shunt_json, training

HELPERS = f"""
control = Path(os.environ["SHUNT_CONTROL"])
def ctl(*words):
    subprocess.run(["{SHUNT}", "ctl", *words], check=True, stdout=subprocess.DEVNULL)
def rewrite(text):  # A poll must not see the file empty, halfway through a write.
    control.with_suffix(".new").write_text(text)
    control.with_suffix(".new").replace(control)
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


@pytest.mark.parametrize(
    "content",
    [
        b"off",
        b"\xef\xbb\xbf# incident\r\n Mode = OFF # for now\r\n",
        b'export SHUNT_MODE="off"',
        b"mode: on\nmode: off\n",
        b"disable=permute.trans\ndisable=permute.rows",
    ],
)
def test_a_job_follows_a_typed_file_from_its_first_call(controlled, content):
    assert controlled("assert not job.layer()", content).stderr == ""


@pytest.mark.parametrize(
    ("content", "quoted"),
    [
        (b"mode=off\ndisable=future.rule", "future.rule"),
        (b"enable=future.rule; off", "future.rule"),
        (b"disable=future.rule,permute", "future.rule"),
        (b"queue=off\nmode=off", "queue=off"),
        (b"export PATH=/bin SHUNT_MODE=off", "PATH"),
        (b"mode=off\non call: someone", "on call"),
        (b"mode=of\ndisable=permute", "mode=of"),
        (b'mode="off\nsee \xff\0 ticket', "see ?"),
    ],
)
def test_what_is_not_understood_does_not_void_the_rest(controlled, content, quoted):
    (warning,) = controlled("assert not job.layer()", content).stderr.splitlines()
    assert quoted in warning


def test_only_a_rule_of_another_version_lets_a_file_switch_anything_on(controlled):
    controlled("assert job.layer()", b"on; disable=future.rule", SHUNT_MODE="off")
    controlled("assert not job.layer()", b"exact; turbo", SHUNT_MODE="observe")


def test_it_works_while_the_records_hang_from_start_to_exit(controlled, odd_files, tmp_path):
    (tmp_path / "hung.hangs").touch()
    source = """
        assert job.layer()
        ctl("off")
        wait_until(lambda: not job.layer())
    """
    job = controlled(source, SHUNT_DIR=str(tmp_path / "hung"), LD_PRELOAD=odd_files())
    assert "exits without its last record" in job.stderr


def test_it_works_while_nobody_reads_the_jobs_messages(controlled):
    controlled("""
        import fcntl
        assert job.layer()
        _, pipe = os.pipe()
        os.write(pipe, bytes(fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)))
        os.dup2(pipe, 2)
        rewrite("turbo")
        let_it_be_read()
        rewrite("off")
        try:
            wait_until(lambda: not job.layer())
        except AssertionError:
            os._exit(1)
    """)


def test_a_quarantine_waits_for_no_file(controlled, odd_files):
    source = """
        job.launch("kernel")
        markers = [Path(f"{path}.hangs") for path in (control, os.environ["SHUNT_DIR"])]
        [marker.touch() for marker in markers]
        let_it_be_read()
        a, b = counting(80, 96), counting(96, 80).T
        job.add(a.copy(), a, b)  # passes probation
        job.add(a, a, b)
        wait_until(lambda: "quarantined" in log.read_text())
        assert not job.layer()
        markers[1].unlink()
    """
    keep_log = """
        log = control.with_name("log")
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), 2)
    """
    wrong = odd_files(ROOT / "build" / "faults" / "libshunt.so")
    job = controlled(keep_log + source, SHUNT_VERIFY="1", LD_PRELOAD=wrong)
    record = only_record(job.directory)
    assert record["finished"] and [row["rule"] for row in record["quarantined"]] == [
        "permute.trans"
    ]


def test_a_job_is_off_until_its_file_answers(controlled, odd_files, tmp_path):
    (tmp_path / "control.hangs").touch()
    source = """
        assert not job.layer()
        os.unlink(f"{control}.hangs")
        wait_until(job.layer)
    """
    assert "off until" in controlled(source, LD_PRELOAD=odd_files()).stderr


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


def test_a_job_says_that_its_graphs_outlive_the_switch(controlled):
    job = controlled("""
        import fake_graphs
        job.layer()
        block = fake_graphs.instantiate(fake_graphs.capture(job.layer))
        fake_graphs.launch(block)
        print("switching", file=sys.stderr, flush=True)
        ctl("off")
        wait_until(lambda: not job.layer())
        [fake_graphs.launch(block) for _ in range(2)]
    """)
    before, warning = job.stderr.splitlines()
    assert before == "switching" and "until the job restarts" in warning
    record = only_record(job.directory)
    assert (record["graph_replays"], record["graph_ops"], record["graphs_stale"]) == (3, 1, True)


def test_a_captured_optimiser_ends_no_step(run_job):
    source = """
        job.step()
        job.library.standin_set_capturing(ctypes.c_void_p(0x5000), True)
        job.backward()
        job.optimize(stream=0x5000)
    """
    assert only_record(run_job(training(source)).directory)["steps"] == 1


def test_a_job_follows_its_own_line_and_no_other(controlled):
    source = """
        assert job.layer()
        ctl("--job", "other-*", "off")
        ctl("--job", "mine-*", "default")
        wait_until(lambda: not job.layer())
        ctl("on")
        wait_until(job.layer)
    """
    done = controlled(source, b"off\njob=mine-* on", SHUNT_JOB_ID="mine-1")
    assert done.stderr == ""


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
        for spoil in lambda: rewrite("mode=on\\nturbo"), control.unlink:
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
        job.layer()  # The stand-in makes system calls when it first runs a kernel of Shunt's.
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
