"""Exact rules are timed against stock in the running job, which says how long a step takes."""

import json

import pytest
from commands import ROOT, python, shunt, shunt_json

UNKNOWN_CARD = ROOT / "build" / "faults" / "unknown_card.so"
SLOWER, FASTER, UNCLEAR = (
    "slower, so it is off",
    "faster, so it is on",
    "no clear difference, so it stays as it was",
)
JOB = """
import json, random
draw = random.Random(0)
def step(stock_ms, shunt_ms, work):
    job.allocate(int(work * 2**20))
    fired = job.layer()
    job.launch("softmax_backward")
    job.spend((shunt_ms if fired else stock_ms) * work * draw.uniform(0.99, 1.01))
    job.optimize()
    return fired
"""


def run(run_job, steps, stock_ms, shunt_ms, work="1", **variables):
    """Returns the last verdict on single kernels, and in which steps one fired."""
    source = f"from fake_training import *\njob = Training()\n{JOB}"
    source += f"print(json.dumps([step({stock_ms}, {shunt_ms}, {work}) for _ in range({steps})]))"
    done = run_job(source, **{"SHUNT_MIN_BYTES": "1"} | variables)
    verdicts = {row["part"]: row["verdict"] for row in done.report["tryouts"]}
    assert set(verdicts.values()) <= {UNCLEAR, verdicts.get("single kernels")}
    return verdicts.get("single kernels"), json.loads(done.stdout), done


def test_a_rule_that_loses_steps_aside_and_the_report_says_so(run_job):
    verdict, fired, done = run(run_job, 500, 100, 110)
    assert verdict == SLOWER and all(fired[1:128]) and not any(fired[-40:])
    assert "stepped_aside" in done.reasons()
    text = shunt("report", done.directory).stdout
    assert "single kernels" in text and "0.9" in text and SLOWER in text


@pytest.mark.parametrize("work", ["1", "draw.uniform(0.5, 2)"])
def test_a_rule_that_wins_loses_few_steps_to_its_tryout(run_job, work):
    verdict, fired, _ = run(run_job, 500, 100, 70, work)
    assert verdict == FASTER and fired.count(False) <= 7


def test_equal_times_decide_nothing(run_job):
    verdict, fired, _ = run(run_job, 460, 100, 100)
    assert verdict == UNCLEAR and fired[-1]


def test_a_rule_that_the_user_has_enabled_stays(run_job):
    assert all(run(run_job, 460, 100, 110, SHUNT_ENABLE="permute")[1][1:])


@pytest.mark.parametrize(("shunt_ms", "expected"), [(80, FASTER), (100, UNCLEAR), (120, SLOWER)])
def test_on_an_unknown_card_a_rule_must_earn_its_place(run_job, shunt_ms, expected):
    verdict, fired, _ = run(run_job, 100, 100, shunt_ms, LD_PRELOAD=str(UNKNOWN_CARD))
    assert verdict == expected and not any(fired[:50])
    assert fired[-10:] == [expected == FASTER] * 10


def test_observe_and_shunt_ab_try_nothing(tmp_path):
    job = python("for _ in range(460): job.step(100, 110)")
    assert shunt_json("run", *job, SHUNT_MODE="observe", SHUNT_MIN_BYTES=1)["tryouts"] == []
    shunt("ab", "--dir", tmp_path, *job, SHUNT_MIN_BYTES=1)
    assert shunt_json("report", tmp_path)["tryouts"] == []
