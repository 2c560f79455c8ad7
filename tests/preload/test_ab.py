"""`shunt ab` over a stand-in job whose device clock the job itself moves."""

import json
import random
import signal
from statistics import median

import pytest
from commands import python, shunt, shunt_json
from sample_records import record

NOISY = """
    import random
    random.seed(1)
    for step in range(120):
        drift = (1 + step / 300) * random.uniform(0.98, 1.02) * (5 if step < 3 else 1)
        job.spend(900 * (step == 50))
        job.step(100 * drift, 80 * drift, microbatches=2)
"""


def test_the_interval_holds_the_true_gain_despite_warm_up_drift_and_a_pause():
    result = shunt_json("ab", *python(NOISY))
    assert result["low"] < 1.25 < result["high"] < result["low"] + 0.03
    assert (result["method"], result["steps"], result["dropped_pairs"]) == ("steps", 120, 1)


def test_off_against_off_shows_no_difference():
    assert "no difference shown" in shunt("ab", "--b", "off", *python(NOISY)).stdout


def test_steps_of_changing_size_are_compared_at_equal_work():
    source = """
        import random
        random.seed(2)
        for step in range(32):
            size = random.uniform(0.4, 1.6) * (4 if step == 17 else 1)
            job.allocate(int(size * 1e9))
            job.step(100 * size, 80 * size)
    """
    result = shunt_json("ab", *python(source))
    assert (result["adjusted"], result["pairs"], result["dropped_pairs"]) == (True, 6, 0)
    assert [result[key] for key in ("low", "speedup", "high")] == pytest.approx([1.25] * 3, 1e-4)
    assert result["a"]["step_ms"] / result["b"]["step_ms"] == pytest.approx(1.25, 1e-4)
    assert "compared at equal work" in shunt("ab", *python(source)).stdout


@pytest.mark.parametrize(
    ("steps", "drift", "least_plain_margin"), [(30, 0, 0.1), (30, 0.005, 0.1), (60, 0, 0.07)]
)
def test_in_runs_of_one_arm_against_itself_the_adjusted_interval_is_honest(
    tmp_path, steps, drift, least_plain_margin
):
    """A quarter of a usual step is fixed, its size varies by 20%, and its time by 1.5% more."""
    draw, path = random.Random(0), tmp_path / "record"
    leave_record = "sh", "-c", 'cp "$0" "$SHUNT_DIR/shunt-$SHUNT_RUN_ID-0.json"', path

    def run(knows_work):
        sizes = [draw.lognormvariate(0, 0.2) for _ in range(steps)]
        paces = [draw.gauss(1 + drift * step, 0.015) for step in range(steps)]
        times = [int((1 + 3 * size) * pace * 1e8) for size, pace in zip(sizes, paces, strict=True)]
        works = [int(size * 1e9) * knows_work for size in sizes]
        path.write_text(json.dumps(record(steps=steps, ab_step_ns=times, ab_step_bytes=works)))
        return shunt_json("ab", *leave_record)

    def margin(results):
        return median(result["high"] / result["speedup"] - 1 for result in results)

    adjusted, plain = [run(True) for _ in range(200)], [run(False) for _ in range(20)]
    assert 184 <= sum(result["low"] <= 1 <= result["high"] for result in adjusted) <= 198
    assert margin(adjusted) < 0.02 and margin(plain) > 4 * margin(adjusted)
    assert margin(plain) > least_plain_margin


def test_the_report_shows_each_result_and_no_mixed_step_time(tmp_path):
    for arm in "on", "off":
        shunt("ab", "--dir", tmp_path, "--b", arm, *python("[job.step() for _ in range(24)]"))
    report = shunt_json("report", tmp_path)
    rows = sorted((row["b"], row["b_step_ns"], row["speedup"]) for row in report["ab_tests"])
    assert rows == [("off", 100_000_000, 1), ("on", 80_000_000, 1.25)]
    assert [(job["mode"], job["step_ns"]) for job in report["jobs"]] == [("ab", 0)]
    assert "1.250x" in shunt("report", tmp_path).stdout


def test_any_two_settings_and_exact_step_times():
    arms = ["--a", "on", "--b", "Exact; disable = permute.trans", "--window", "3"]
    result = shunt_json("ab", *arms, *python("[job.step() for _ in range(30)]"))
    assert (result["a"]["step_ms"], result["b"]["step_ms"], result["speedup"]) == (80, 100, 0.8)
    assert result["pairs"] == 3


def test_ranks_switch_at_the_same_steps():
    _, *rank = python("os.write(1, bytes(b'AB'[job.step()] for _ in range(160)) + b'\\n')")
    done = shunt("ab", "sh", "-c", '"$@" & (sleep 0.3; "$@"); wait', "-", *rank)
    first, second = done.stdout.split()[:2]
    assert first == second and first.startswith("AABBBBAABBAAAABBBBAAAABBAABBBBAA")
    assert first[128:] == "".join(8 * arm for arm in "BAAB")
    assert "1.250x" in done.stdout and "2 processes" in done.stdout


@pytest.mark.parametrize(
    ("options", "steps", "window", "pairs", "speedup"),
    [
        ([], 256, 8, 8, 1.25),
        ([], 128, 2, 30, 2.0),
        ([], 144, 2, 31, (2**30 * 1.25) ** (1 / 31)),
        (["--window", "2"], 256, 2, 62, (2**30 * 1.25**32) ** (1 / 62)),
        (["--warmup", "128"], 152, 2, 6, 1.25),
    ],
)
def test_a_long_job_is_judged_by_its_long_windows(options, steps, window, pairs, speedup):
    source = f"[job.step(160 if step < 128 else 100) for step in range({steps})]"
    result = shunt_json("ab", *options, *python(source))
    assert (result["least_window"], result["pairs"]) == (window, pairs)
    assert result["speedup"] == pytest.approx(speedup, rel=1e-5)


def test_a_job_that_is_stopped_still_gives_its_result():
    source = """
        [job.step() for _ in range(24)]
        wait_for_record('"steps":24')
        os.kill(os.getppid(), 15)
        time.sleep(60)
    """
    assert shunt_json("ab", *python(source), status=-signal.SIGTERM)["speedup"] == 1.25


def arms_run(done):
    return "".join(line[4] for line in done.stderr.splitlines() if line.startswith("arm "))


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("", "no steps"),
        ("job.step()", "too few steps were timed"),
        ("[job.step(100 + 900 * (i == 10)) for i in range(21)]", "twice the usual"),
    ],
)
def test_without_steps_it_says_so_and_does_not_run_the_command_again(source, why):
    done = shunt("ab", "--json", *python(f"print('arm', job.layer()); {source}"), status=1)
    assert why in done.stderr and "--runs" in done.stderr
    assert (arms_run(done), done.stdout) == ("F", "")


def test_with_runs_it_alternates_whole_runs():
    done = shunt("ab", "--json", "--runs", 3, *python("print('arm', job.layer())"))
    result = json.loads(done.stdout)
    assert arms_run(done) == "F" + "FTTFTF"
    assert result["method"] == "runs" and result["a"].keys() == {"setting", "run_ms"}


@pytest.mark.parametrize("options", [[], ["--runs=3"], ["--runs=3", "--a=scratch=1G"]])
def test_it_fails_after_one_run_if_nothing_was_intercepted(options):
    done = shunt("ab", *options, "echo", "ran", status=1)
    assert done.stdout == "ran\n" and "NOTHING WAS INTERCEPTED" in done.stderr


def test_a_setting_that_cannot_change_in_a_job_takes_whole_runs_and_compares_their_steps():
    source = """
        scratch = os.environ["SHUNT_SCRATCH"]
        print("arm", scratch)
        for step in range(14):
            job.spend(900 * (step in (2, 11)))
            job.step(shunt_ms=50 if scratch == "1G" else 80)
    """
    options = ["--json", "--a", "on", "--b", "scratch=1G"]
    refused = shunt("ab", *options, *python(source), status=2)
    assert "--runs" in refused.stderr and arms_run(refused) == ""
    done = shunt("ab", *options, "--runs", 3, *python(source), SHUNT_SCRATCH="8M")
    result = json.loads(done.stdout)
    assert arms_run(done) == "8" + "811818"
    assert (result["method"], result["b"]["step_ms"], result["speedup"]) == ("runs", 50, 1.6)


def test_a_failed_job_is_not_run_again():
    done = shunt("ab", "--runs", 3, *python("print(job.layer()); sys.exit(3)"), status=3)
    assert done.stdout == "False\n" and "no result" in done.stderr


@pytest.mark.parametrize(
    ("option", "value", "hint"),
    [("--a", "fast", "observe"), ("--b", "scratch=lots", "256M"), ("--window", "0", "from 1")],
)
def test_bad_settings_are_refused_before_the_job_starts(option, value, hint):
    done = shunt("ab", option, value, "echo", "ran", status=2)
    assert hint in done.stderr and done.stdout == ""


def test_an_arms_lists_add_up_as_the_control_files_do():
    arm = "disable=matmul; scratch=1G; disable=permute"
    done = shunt("ab", "--a", arm, "--runs", 3, "sh", "-c", "echo $SHUNT_AB_A; exit 3", status=3)
    assert done.stdout == "mode=on;disable=matmul,permute\n"


def test_a_bad_variable_is_refused_before_the_job_starts():
    done = shunt("ab", *python("print(job.step())"), SHUNT_DISABLE="permut", status=2)
    assert "permute.rows" in done.stderr and done.stdout == ""


GRAPHED = """
    import fake_graphs
    substituted = []
    job.layer()
    graph = fake_graphs.capture(lambda: substituted.append(job.layer(stream=0x5000)), 0x5000)
    block = fake_graphs.instantiate(graph)
    print("arm", substituted[0])
    for _ in range(24):
        if REPLAYS:
            fake_graphs.launch(block)
            job.spend(50 if substituted[0] else 100)
        job.step(10, 10)
"""


def graphed(replays=True):
    return python(GRAPHED.replace("REPLAYS", str(replays)))


@pytest.mark.parametrize(
    ("a", "b", "captured"), [("off", "on", "F"), ("on", "disable=permute", "T")]
)
def test_it_refuses_a_graph_that_the_arms_would_capture_differently(a, b, captured):
    done = shunt("ab", "--json", "--a", a, "--b", b, *graphed(), status=1)
    assert "CUDA graphs" in done.stderr and "--runs" in done.stderr
    assert (arms_run(done), done.stdout) == (captured, "")


def test_with_runs_it_finds_the_gain_inside_graphs():
    result = shunt_json("ab", "--runs", 3, *graphed())
    assert (result["method"], result["a"]["step_ms"], result["b"]["step_ms"]) == ("runs", 110, 60)


@pytest.mark.parametrize(("b", "replays"), [("disable=permute", True), ("on", False)])
def test_a_graph_that_does_not_matter_does_not_stop_it(b, replays):
    assert shunt_json("ab", "--b", b, *graphed(replays))["method"] == "steps"
