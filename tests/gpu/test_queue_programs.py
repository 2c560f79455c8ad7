"""Seeded random programs give the same results queued and not."""

import pytest
from queue_support import Outcome, build_extension

PROGRAMS = 6


@pytest.fixture(scope="module")
def outcomes(start):
    def run(arm, **variables):
        return start(arm, "queue_programs.py", build_extension(), PROGRAMS, **variables)

    scripts = {"stock": run("stock"), "launcher": run("on")}
    scripts["batches"] = run("on", SHUNT_SPARE_CORE="off")
    scripts["idle GPU"] = run("on", SHUNT_SPARE_CORE="off", BUSY_CYCLES="0")
    return {name: Outcome(script) for name, script in scripts.items()}


@pytest.fixture(params=["launcher", "batches", "idle GPU"])
def runs(request, outcomes):
    return outcomes["stock"], outcomes[request.param]


def test_each_action_by_itself(runs):
    stock, shunt = runs
    assert [name for name in stock["actions"] if shunt[name] != stock[name]] == []


def test_programs_that_wander_between_threads_and_streams(runs):
    stock, shunt = runs
    assert len({program["digest"] for program in stock["alone"]}) == PROGRAMS
    assert {name for row in stock["alone"] for name in row["actions"]} == set(stock["actions"])
    assert shunt["alone"] == stock["alone"]


def test_programs_that_run_at_the_same_time(runs):
    stock, shunt = runs
    assert shunt["together"] == stock["together"]


def test_the_job_was_queued_and_exits_with_launches_in_the_queue(outcomes):
    """With no spare core, a thread queues its first launches, and then while the GPU is behind."""
    for name, least in ("launcher", 20_000), ("batches", 20_000), ("idle GPU", 190):
        outcomes[name].assert_was_queued(least)
