"""Chains from the queue to the interpreter, over the stand-in PyTorch of fake_tensors.py."""

import os
import subprocess
import sys
import textwrap

import pytest
from conftest import Finished
from native import COMMAND, LIBRARY

FAULTS = LIBRARY.parent / "faults"
TESTS = LIBRARY.parents[1] / "tests"
PROGRAMS = 2000

# `fused` warms its kernels up and has them pass probation, and then counts the launches of one run.
PRELUDE = """
from fake_tensors import *
t = Tensors(reports=os.environ.get("REPORTS") != "0")
x = t.of(np.linspace(-1, 1, 4096).reshape(64, 64))

def polynomial(x=x):
    return t.add(t.scale(t.multiply(x, x), 0.5), x)

def launches_of(work):
    for _ in range(3):
        work()
    fewest = math.inf
    for _ in range(5):
        before = t.launches()
        result = work()
        fewest = min(fewest, t.launches() - before)
    return fewest, result

def check_polynomial(launches):
    count, result = launches_of(polynomial)
    assert np.array_equal(result, x * x * np.float32(0.5) + x)
    assert count == launches, count
"""


@pytest.fixture
def fuse(run_job):
    return lambda source, **variables: run_job(
        PRELUDE + textwrap.dedent(source), **{"CUDA_LAUNCH_BLOCKING": "0"} | variables
    )


def rule_row(job):
    return next(row for row in job.report["rules"] if row["rule"] == "fuse.map")


def chain_ends(job):
    return {row["cause"]: row["ended"] for row in job.report["chain_ends"]}


@pytest.mark.parametrize("mode", ["on", "exact"])
def test_three_steps_run_as_one_kernel_and_store_one_result(fuse, mode):
    job = fuse("check_polynomial(launches=1)", SHUNT_MODE=mode)
    whole = [row for row in job.report["chosen"] if row["op"].count(",") == 2]
    assert whole[0]["op"] == "chain shape=4096 dtype=f32 steps=mul:a:a,mul:s:1,add:2:a stores=3"
    row = rule_row(job)
    assert row["saved_launches"] >= 2 * whole[0]["substituted"]
    assert row["saved_bytes"] >= 6 * 4 * 4096 * whole[0]["substituted"]


NEW_SHAPES = """
    driver = ctypes.CDLL("libcuda.so.1")
    launches_of(polynomial)
    for columns in range(100, 700):
        polynomial(t.of(np.ones(columns)))
        assert driver.cuCtxSynchronize() == 0
"""
PLANS_LOGGED = {"SHUNT_LOG": "debug", "LD_PRELOAD": str(FAULTS / "patient.so")}


def test_a_new_shape_at_every_step_costs_one_plan_for_two_launches_saved(fuse):
    job = fuse(NEW_SHAPES, SHUNT_SPARE_CORE="on", **PLANS_LOGGED)
    assert 600 <= job.stderr.count("chain shape=") < 610
    assert rule_row(job)["saved_launches"] >= 2 * 600


def test_a_thread_that_the_gpu_waits_for_plans_no_chains(fuse):
    """It finds that out within its first 200 launches."""
    job = fuse(NEW_SHAPES, SHUNT_SPARE_CORE="off", **PLANS_LOGGED)
    assert 0 < job.stderr.count("chain shape=") < 200 // 3


def test_with_no_spare_core_chains_come_back_once_the_gpu_has_work_waiting(fuse):
    source = """
        for is_busy, launches in (False, 3), (True, 1), (False, 3):
            ctypes.CDLL("libcuda.so.1").standin_set_events_pending(is_busy)
            for _ in range(400):
                polynomial()
            check_polynomial(launches)
    """
    fuse(source, SHUNT_SPARE_CORE="off", LD_PRELOAD=str(FAULTS / "patient.so"))


def test_the_report_shows_what_chains_saved_and_what_ended_them(fuse):
    job = fuse("launches_of(lambda: t.read_address(address_of(x), polynomial()))")
    assert chain_ends(job)["extension_copy"] >= 4
    text = subprocess.run([COMMAND, "report", job.directory], capture_output=True, text=True).stdout
    for words in ("launches saved", " kB", "What most often ended a chain", "extension_copy"):
        assert words in text


def test_observe_counts_chains_and_launches_nothing_of_its_own(fuse):
    row = rule_row(fuse("check_polynomial(launches=3)", SHUNT_MODE="observe"))
    assert row["substituted"] == row["saved_launches"] == 0
    assert min(row["observed"], row["possible_launches"], row["possible_bytes"]) > 0
    assert row["possible_ns"] > 0


def test_a_disabled_rule_fuses_nothing(fuse):
    assert "fuse.map" not in fuse("check_polynomial(launches=3)", SHUNT_DISABLE="fuse").calls()


def test_memory_that_no_allocator_reported_is_not_fused(fuse):
    job = fuse("check_polynomial(launches=3)", REPORTS="0")
    assert any("caching allocator" in cause for cause in chain_ends(job))


def test_the_allocator_reaches_its_own_function_and_starts_nothing(run_job):
    job = run_job("""
        import os
        c10 = ctypes.CDLL(str(STANDINS / "libc10.so"))
        for block in range(1, 20001):
            c10.c10_report(ctypes.c_size_t(block << 9), ctypes.c_int64(512))
        assert ctypes.c_long.in_dll(c10, "c10_reports").value == 20000
        assert len(os.listdir("/proc/self/task")) == 1
    """)
    assert not job.stderr and not list(job.directory.iterdir())


def test_a_forked_child_may_free_and_allocate(fuse):
    fuse("""
        polynomial()
        if not os.fork():
            for _ in range(10000):
                t.empty((1,))
            os._exit(0)
        assert os.wait()[1] == 0
        check_polynomial(launches=1)
    """)


def test_blocks_from_before_the_mode_came_on_are_known(fuse, tmp_path):
    control = tmp_path / "control"
    control.write_text("mode=off\n")
    fuse(
        """
        import time
        check_polynomial(launches=3)
        for _ in range(10000):
            t.empty((1,))
        open(os.environ["SHUNT_CONTROL"], "w").write("mode=on\\n")
        deadline = time.time() + 30
        while launches_of(polynomial)[0] > 1 and time.time() < deadline:
            time.sleep(0.1)
        check_polynomial(launches=1)
        """,
        SHUNT_CONTROL=str(control),
    )


@pytest.mark.parametrize("dtype", ["F32", "BF16"])
def test_a_copy_within_the_device_joins_a_chain_in_the_type_of_its_reader(fuse, dtype):
    job = fuse(f"""
        y, out = t.of(x, {dtype}), t.empty(x.shape, {dtype})
        launches_of(lambda: t.scale(t.clone(y), 1, out=out))
        assert np.array_equal(out, y)
    """)
    expected = "steps=copy:a,mul:s:1" if dtype == "F32" else "steps=copy.bf16:a,mul.f32.bf16:s:1"
    assert any(expected in row["op"] for row in job.report["chosen"]), job.report["chosen"]


def test_observe_counts_the_chain_that_a_copy_joins_and_copies_only_once(fuse):
    """A copy that was made again, when its entry is counted, would find the new source."""
    job = fuse(
        """
        import time
        source, out = t.of(x), t.empty(x.shape)
        t.driver.standin_set_events_pending(True)
        for _ in range(40):
            source[...] = x
            copy = t.clone(source)
            source[...] = 0
            t.scale(copy, 2, out=out)
            t.synchronize()
            time.sleep(0.002)
            assert np.array_equal(copy, x) and np.array_equal(out, 2 * x)
        """,
        SHUNT_MODE="observe",
    )
    assert any("steps=copy:a,mul:s:1" in row["op"] for row in job.report["chosen"])


def test_a_held_launch_that_fails_fails_the_next_wait(fuse):
    job = fuse("""
        launches_of(lambda: t.scale(x, 3))
        t.torch.library.standin_fail_launch(701, False)
        t.scale(x, 3)
        assert t.driver.cuCtxSynchronize() == 701
    """)
    assert "a queued call failed" in job.stderr


def test_a_misread_kernel_never_joins_a_chain(fuse):
    job = fuse(
        "check_polynomial(launches=3)", LD_PRELOAD=str(FAULTS / "misread.so"), MISREAD="meaning"
    )
    assert "gave another result" in job.stderr
    assert "disagreed" in job.reasons() and "fuse.map" not in job.calls()


@pytest.mark.parametrize("misreading", ["function", "type", "operands"])
def test_probation_finds_other_misreadings(fuse, misreading):
    job = fuse(
        """
        y = t.of(x.T + 3)
        _, result = launches_of(lambda: t.add(t.add(x, y), y))
        assert np.array_equal(result, x + y + y)
        """,
        LD_PRELOAD=str(FAULTS / "misread.so"),
        MISREAD=misreading,
    )
    assert "disagreed" in job.reasons() and "fuse.map" not in job.calls()


def test_zeros_are_no_evidence_but_a_fill_needs_none(fuse):
    fuse("""
        zeros = t.of(np.zeros((64, 64)))
        assert launches_of(lambda: polynomial(zeros))[0] >= 3
        for _ in range(10):
            polynomial()
        check_polynomial(launches=1)
        count, result = launches_of(lambda: t.add(t.fill(t.empty(x.shape), 0), x))
        assert count == 1 and np.array_equal(result, x)
    """)


NEVER_SET = """
    mask = t.empty((64, 1), BOOL)
    mask[...] = False

    def work():
        return t.scale(t.fill_masked(t.scale(x, 2), mask, 5), 3)

    for _ in range(2):
        count, result = launches_of(work)
        assert np.array_equal(result, np.where(mask, np.float32(5), x * 2) * 3)
        assert (count == 1) == ("MISREAD" not in os.environ), count
        mask[::3] = True
"""


def test_a_kernel_whose_mask_is_never_set_passes_on_shunts_own_data(fuse):
    job = fuse(NEVER_SET)
    assert any("masked_fill" in row["op"] for row in job.report["chosen"])


def test_a_misreading_that_a_mask_which_is_never_set_hides_is_found(fuse):
    """Only the value that is filled in is misread, so the job's data agrees."""
    source = NEVER_SET.replace("range(2)", "range(1)")
    job = fuse(source, LD_PRELOAD=str(FAULTS / "misread.so"), MISREAD="meaning")
    assert (
        "shape=32x32 dtype=f32 steps=masked_fill" in job.stderr
        and "gave another result" in job.stderr
    )


# The larger size does not fit the stage, so it is checked in the job's memory or in parts.
CHECKED = """
    launches_of(polynomial)
    for _ in range(3):
        y = t.of(np.linspace(-1, 1, {size}))
        expected = y * y * np.float32(0.5) + y
        square = t.multiply(y, y)
        result = t.add(t.scale(square, 0.5), y, out=y if {in_place} else None)
        t.synchronize()
        assert np.array_equal(result, expected)
"""


@pytest.mark.parametrize("size, in_place", [(5000, False), (5000, True), (600000, True)])
def test_shadow_checks_pass_a_right_chain(fuse, size, in_place):
    job = fuse(CHECKED.format(size=size, in_place=in_place), SHUNT_VERIFY="1")
    row = rule_row(job)
    assert row["checked"] == row["substituted"] > 0 and row["mismatches"] == 0


@pytest.mark.parametrize("size", [40000, 1100000])
def test_a_shadow_check_quarantines_a_wrong_chain_and_the_job_keeps_stock_bits(fuse, size):
    job = fuse(
        f"""
        for _ in range(3):
            polynomial(x[0])
        y = t.of(np.linspace(-1, 1, {size}))
        result = polynomial(y)
        t.synchronize()
        assert np.array_equal(result, y * y * np.float32(0.5) + y)
        """,
        LD_PRELOAD=str(FAULTS / "libshunt.so"),
        SHUNT_VERIFY="1",
    )
    assert [row["rule"] for row in job.report["quarantined"]] == ["fuse.map"]


def digests(count, **variables):
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(TESTS / "standin"),
        "OPENBLAS_NUM_THREADS": "1",
        "CUDA_LAUNCH_BLOCKING": "0",
    }
    command = [sys.executable, TESTS / "fusion" / "standin_job.py", str(count)]
    done = subprocess.run(command, env=environment | variables, capture_output=True, text=True)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return done.stdout.split()


@pytest.fixture(scope="module")
def stock_digests():
    return digests(PROGRAMS)


def seeds_that_differ(stock_digests, count, **variables):
    found = digests(count, LD_PRELOAD=str(FAULTS / "random_cuts.so"), **variables)
    return [seed for seed in range(count) if found[seed] != stock_digests[seed]]


def test_random_programs_give_stock_bits_wherever_the_window_is_cut(stock_digests, tmp_path):
    assert seeds_that_differ(stock_digests, PROGRAMS, SHUNT_DIR=str(tmp_path)) == []
    job = Finished("", "", tmp_path)
    assert job.calls()["fuse.map"] > PROGRAMS and job.calls()["fuse.rows"] > PROGRAMS / 4
    assert "driver_error" in job.reasons()
    assert any("overlaps" in cause for cause in chain_ends(job))


@pytest.mark.parametrize("trap", ["freed_input", "freed_temporary"])
def test_the_random_programs_catch_a_planted_trap(stock_digests, tmp_path, trap):
    assert seeds_that_differ(stock_digests, 150, SHUNT_DIR=str(tmp_path), TRAP=trap)
