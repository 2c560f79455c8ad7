"""`shunt ab` over a stand-in job whose device clock the job itself moves."""

import json
import signal

import pytest
from commands import python, shunt, shunt_json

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


@pytest.mark.parametrize(("source", "why"), [("", "no steps"), ("job.step()", "too few steps")])
def test_without_steps_it_says_so_and_alternates_whole_runs(source, why):
    done = shunt("ab", "--json", *python(f"print('arm', job.layer()); {source}"))
    assert why in done.stderr and json.loads(done.stdout)["method"] == "runs"
    arms = [line[4] for line in done.stderr.splitlines() if line.startswith("arm ")]
    assert "".join(arms) == "F" + "FTTFTF"


def test_a_setting_that_cannot_change_in_a_job_alternates_whole_runs():
    done = shunt("ab", "--b", "scratch=1G", "sh", "-c", "echo $SHUNT_SCRATCH", SHUNT_SCRATCH="8M")
    assert done.stdout.split()[:7] == ["8M", "8M", "1G", "1G", "8M", "1G", "8M"]


def test_a_failed_job_is_not_run_again():
    done = shunt("ab", "sh", "-c", "echo ran; exit 3", status=3)
    assert done.stdout == "ran\n" and "no result" in done.stderr


@pytest.mark.parametrize(
    ("option", "value", "hint"),
    [("--a", "fast", "observe"), ("--b", "scratch=lots", "256M"), ("--window", "0", "from 1")],
)
def test_bad_settings_are_refused_before_the_job_starts(option, value, hint):
    done = shunt("ab", option, value, "echo", "ran", status=2)
    assert hint in done.stderr and done.stdout == ""


def test_an_arms_lists_add_up_as_the_control_files_do():
    arm = "disable=matmul; scratch=1G; disable=permute"
    done = shunt("ab", "--a", arm, "sh", "-c", "echo $SHUNT_AB_A; exit 3", status=3)
    assert done.stdout == "mode=on;disable=matmul,permute\n"


def test_a_bad_variable_is_refused_before_the_job_starts():
    done = shunt("ab", *python("print(job.step())"), SHUNT_DISABLE="permut", status=2)
    assert "permute.rows" in done.stderr and done.stdout == ""
