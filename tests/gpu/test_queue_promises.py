"""A job cannot tell that its launches are queued."""

import pytest
from queue_support import Outcome, build_extension

PARTS = ["profiler", "launcher_work", "bad_launches", "bad_launch_from_python", "polling"]
PARTS += ["event_times", "idle", "device_assert"]


@pytest.fixture(scope="module")
def runs(start):
    """Nothing is large enough to be substituted, so that the profile holds stock's kernels."""
    job = "queue_promises.py", build_extension()
    scripts = {
        "stock": start("stock", *job, *PARTS),
        "on": start("on", *job, *PARTS, SHUNT_MIN_BYTES=str(1 << 30)),
        "stock transfers": start("stock", *job, "transfers"),
        "transfers": start("on", *job, "transfers"),
        "blocking": start("on", *job, "polling", CUDA_LAUNCH_BLOCKING="1"),
    }
    return {name: Outcome(script) for name, script in scripts.items()}


def test_the_job_was_queued(runs):
    runs["on"].assert_was_queued(least=30_000)


def test_a_bad_launch_gets_the_same_status_at_once(runs):
    assert all(runs["stock"]["bad_launches"].values())
    assert runs["on"]["bad_launches"] == runs["stock"]["bad_launches"]


def test_a_bad_launch_raises_the_same_error_from_the_same_line(runs):
    error = runs["on"]["bad_launch_from_python"]
    assert error == runs["stock"]["bad_launch_from_python"]
    assert error[2] == "kernel((1, 1 << 16), (32,), ())"


def test_transfers_of_new_sizes_are_queued_and_bad_ones_get_the_same_status(runs):
    assert runs["transfers"]["transfers"] == runs["stock transfers"]["transfers"]
    assert any(runs["stock transfers"]["transfers"]["past"])
    assert runs["transfers"].queued() > 2900


def test_a_device_side_assert_reaches_the_job(runs):
    error = runs["on"]["device_assert"]
    assert error[:2] == runs["stock"]["device_assert"][:2]
    assert "device-side assert triggered" in error[1]
    assert "index out of bounds" in runs["on"].output


def test_cuda_launch_blocking_turns_the_queue_off(runs):
    assert runs["blocking"]["polling"]
    assert runs["blocking"].queued() == 0
    assert "CUDA_LAUNCH_BLOCKING" in runs["blocking"].refusal()


def test_a_job_that_only_polls_pinned_memory_makes_progress(runs):
    assert runs["on"]["polling"]


def test_events_time_the_work_between_them(runs):
    clock_tick_ms = 0.05
    for inner_ms, elapsed_ms, outer_ms in runs["on"]["event_times"]:
        assert 2 - clock_tick_ms < inner_ms - clock_tick_ms < elapsed_ms < outer_ms + clock_tick_ms


def test_an_idle_job_uses_no_cpu(runs):
    assert runs["on"]["idle"]["launcher_ns"] == 0
    assert runs["on"]["idle"]["seconds"] < runs["stock"]["idle"]["seconds"] + 0.01


def test_the_profiler_ties_each_kernel_to_its_operator(runs):
    operators = {operator for operator, _ in runs["stock"]["profiler"]}
    assert operators >= {"aten::mm", "aten::cos", "aten::cumsum", "aten::flip"}
    assert runs["on"]["profiler"] == runs["stock"]["profiler"]


def test_the_launcher_works_again_after_a_profile(runs):
    """A launcher that only woke up to find nothing to do would use far less time than this."""
    assert runs["on"]["launcher_work"] > 2_000_000
