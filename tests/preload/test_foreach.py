"""An optimiser's launches from the queue to the kernel, over the stand-in of fake_foreach.py."""

import subprocess
import textwrap

import pytest
from native import COMMAND

ADAMW = (
    "steps=mul:a:s,lerp:b:c:s,mul:d:s,addcmul:3:c:c,sqrt:4,div:5:s,add:6:s,addcdiv:1:2:7"
    " stores=2,4,8"
)
STOCK_LAUNCHES = 16

# The second tensor has two chunks, which fall in different launches. `train` checks every bit after
# each step. It goes on until a step takes few enough launches, since a pause can cut a window.
PRELUDE = """
from fake_foreach import *

def train(t, steps=40, until=1):
    rng = np.random.default_rng(0)
    expected = [[rng.uniform(0.1, 2, n).astype("f") for n in (700, 65539, 5)] for _ in "pgmv"]
    state = [[t.of(values) for values in tensors] for tensors in expected]
    counts = []
    for _ in range(steps):
        before = t.launches()
        adamw(t, *state)
        counts.append(t.launches() - before)
        adamw(Direct(), *expected)
        assert all(map(np.array_equal, sum(state, []), sum(expected, [])))
        if counts[-1] <= until:
            break
    return min(counts)
"""


@pytest.fixture
def fuse(run_job):
    return lambda source, **variables: run_job(
        PRELUDE + textwrap.dedent(source), CUDA_LAUNCH_BLOCKING="0", **variables
    )


def rule_row(job):
    return next(row for row in job.report["rules"] if row["rule"] == "fuse.foreach")


@pytest.mark.parametrize(("mode", "scale"), [("on", 1), ("exact", 7)])
def test_adamw_takes_one_launch_that_explain_knows(fuse, mode, scale):
    job = fuse(f"print(train(Foreach(2, {scale})))", SHUNT_MODE=mode)
    assert int(job.stdout) == 1
    line = f"chain shape=66244 tensors=3 dtype=f32 {ADAMW}"
    assert line in [row["op"] for row in job.report["chosen"]]
    assert rule_row(job)["saved_bytes"] >= 13 * 4 * 66244
    explained = subprocess.run([COMMAND, "explain", *line.split()], capture_output=True, text=True)
    assert "fuse.foreach" in explained.stdout


@pytest.mark.parametrize("is_busy", [False, True])
def test_a_pause_ends_the_window_unless_the_stream_is_busy(fuse, is_busy):
    fuse(f"""
        import time
        t = Foreach()
        x = [t.of(np.arange(1.0, 9))]
        t.driver.standin_set_events_pending({is_busy})
        for _ in range(4):
            t.apply("mul", 0.5, x), t.apply("add", 2, x), t.synchronize()
        for _ in range(8):
            before = t.launches()
            t.apply("mul", 0.5, x)
            time.sleep(0.03)
            t.apply("add", 2, x)
            if (count := t.launches() - before) == {1 if is_busy else 2}:
                break
        assert count == {1 if is_busy else 2}
        issued = t.torch.library.standin_launch_count
        before = issued()
        t.apply("mul", 0.5, x)
        while issued() == before:
            time.sleep(0.01)
    """)


def test_observe_counts_the_pass_and_launches_nothing_of_its_own(fuse):
    job = fuse("print(train(Foreach(2), 3))", SHUNT_MODE="observe")
    assert int(job.stdout) == STOCK_LAUNCHES
    row = rule_row(job)
    assert row["substituted"] == 0
    assert min(row["observed"], row["possible_bytes"], row["possible_ns"]) > 0


def test_a_disabled_rule_fuses_nothing(fuse):
    job = fuse("print(train(Foreach(2), 3))", SHUNT_DISABLE="fuse.foreach")
    assert int(job.stdout) == STOCK_LAUNCHES
    assert "fuse.foreach" not in job.calls()


def test_a_kernel_that_computes_something_else_fails_probation(fuse):
    job = fuse("""
        OPS["addcmul"] = (*OPS["addcmul"][:2], lambda s, a, b, c: fma(2 * s, b * c, a))
        print(train(Foreach(2), until=9))
    """)
    assert int(job.stdout) == 9  # Only the four ops after it make a chain.
    assert "disagreed" in job.reasons()
    assert "a foreach kernel gave another result" in job.stderr


def test_shadow_checks_pass(fuse):
    job = fuse("train(Foreach(2), 5)", SHUNT_VERIFY="100%")
    (summary,) = job.report["jobs"]
    assert summary["checked"] > 0
    assert summary["mismatches"] == 0


def test_a_shadow_check_finds_what_probation_could_not(fuse):
    job = fuse(
        """
        t = Foreach(2)
        train(t, 4)
        OPS["add"] = (*OPS["add"][:2], lambda s, a: a + s * np.float32(64))
        train(t, 1)
        """,
        SHUNT_VERIFY="100%",
    )
    assert job.report["jobs"][0]["mismatches"] > 0
