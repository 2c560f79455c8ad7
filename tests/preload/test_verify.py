"""Shadow checks in a job, with right kernels and with the wrong ones of build/faults."""

import json

import pytest
from commands import ROOT, only_record, shunt, training
from replay import HERE

WRONG = {"LD_PRELOAD": str(ROOT / "build" / "faults" / "libshunt.so")}
SMALL_SCRATCH = "512K"  # leaves a check 8 KiB, for outputs of 30 KiB


def checks(job):
    record = only_record(job.directory)
    return record["checked"], record["mismatches"]


def test_the_share_is_kept_and_each_plans_first_call_is_checked(run_job):
    """A kernel's very first call is its trial on probation, which is no shadow check."""
    source = "[job.layer() for _ in range(41)]; job.copy(counting(99, 99), counting(99, 99).T)"
    assert checks(run_job(training(source), SHUNT_VERIFY="5%")) == (3 + 1, 0)
    assert checks(run_job(training(source))) == (0, 0)


@pytest.mark.parametrize(("share", "checked"), [("1%", 1), ("2%", 30)])
def test_a_check_that_takes_the_device_long_holds_back_those_of_new_shapes(run_job, share, checked):
    source = """
        job.layer()
        for rows in range(97, 127):
            source = counting(rows, 80).T
            out = np.zeros(source.shape, np.float32)
            slow_copy = lambda _: (np.copyto(out, source), job.spend(10_000))
            job.strided(COPY_KERNEL, [out, source], vendor=slow_copy)
            assert (out == source).all()
            time.sleep(0.03)
    """
    assert checks(run_job(training(source), SHUNT_VERIFY=share)) == (checked, 0)


@pytest.mark.parametrize("scratch", ["256M", SMALL_SCRATCH])
def test_checks_in_place_leave_the_right_result_in_every_part(run_job, scratch):
    source = """
        for shape in (80, 96), (2, 5000):
            out, other = counting(*shape), counting(shape[1])
            for round in range(1, 7):
                job.add(out, out, other)
                assert (out == counting(*shape) + round * other).all()
    """
    assert checks(run_job(training(source), SHUNT_VERIFY="1", SHUNT_SCRATCH=scratch)) == (11, 0)


@pytest.mark.parametrize("scratch", ["256M", SMALL_SCRATCH])
@pytest.mark.parametrize("output", ["a", "a + b"], ids=["in place", "already right"])
def test_a_wrong_kernel_is_quarantined_logged_and_shown(run_job, scratch, output):
    source = f"""
        a, b = counting(80, 96), counting(96, 80).T
        job.add(a.copy(), a, b)  # passes probation
        job.add({output}, a, b)
        wait_until(lambda: job.add(a, a, b, stream=0) == ADD_KERNEL or time.sleep(0.3))
        assert not job.layer()
    """
    job = run_job(training(source), SHUNT_VERIFY="0.1%", SHUNT_SCRATCH=scratch, **WRONG)
    (error,) = job.stderr.splitlines()
    arguments = error.split("shunt explain ")[1].split()
    assert ("overlap=" in error) == (output == "a")
    assert json.loads(shunt("explain", "--json", *arguments).stdout)["rule"] == "permute.trans"
    assert [row["rule"] for row in job.report["quarantined"]] == ["permute.trans"]
    (metrics,) = job.directory.glob("*.prom")
    (line,) = [x for x in metrics.read_text().splitlines() if x.startswith("shunt_rule_quar")]
    assert line.endswith('rule="permute.trans"} 1')


def test_a_captured_call_is_not_checked_and_the_next_is(run_job):
    source = """
        assert job.layer()
        job.library.standin_set_capturing(ctypes.c_void_p(0x5000), True)
        before = job.library.standin_launch_count()
        assert job.layer(stream=0x5000)
        assert job.library.standin_launch_count() == before + 1
        assert job.layer(stream=0x6000)
        assert job.library.standin_capture_violations() == 0
    """
    assert checks(run_job(training(source), SHUNT_VERIFY="0.1%")) == (1, 0)


def test_without_scratch_the_job_goes_on_and_the_report_says_so(run_job):
    job = run_job(
        training("assert job.layer() and job.layer()"), SHUNT_VERIFY="1", SHUNT_SCRATCH="0"
    )
    assert checks(job) == (0, 0) and any("unchecked" in row["note"] for row in job.report["notes"])


MATMULS = """
from fake_cublas import *
blas = Standin()
for _ in range(3):
    out, a, b = operands(200, 19, 33)
    blas.gemm(out, a, b)
    blas.gemm(out, a, b, alpha=2, beta=1)
    blas.matmul(out, a, b, beta=-1)
    assert is_product(out, -2 * a, b)
    blas.matmul(out, a, b, integers(200, 33) * 0, beta=1)
    assert is_product(out, a, b)
    for batch, rows in (40, 5), (2, 150):
        out, a, b = integers(batch, rows, 33), integers(batch, rows, 19), integers(batch, 19, 33)
        before = out.copy()
        blas.gemm(out, a, b, "cublasGemmStridedBatchedEx", beta=1)
        assert is_product(out, a, b, before)
"""


@pytest.mark.parametrize("scratch", ["256M", SMALL_SCRATCH])
def test_matmuls_are_checked_through_both_interfaces_and_in_place(run_job, scratch):
    job = run_job(MATMULS, SHUNT_VERIFY="1", SHUNT_SCRATCH=scratch)
    assert (job.calls(), checks(job)) == ({"matmul.pad": 18}, (18, 0))


@pytest.mark.parametrize("beta", [0, 1])
def test_a_matmul_with_a_wrong_copy_is_quarantined(run_job, beta):
    source = f"""
        from fake_cublas import *
        Standin().gemm(integers(900, 33), integers(900, 16), integers(33, 16).T, beta={beta})
    """
    job = run_job(source, SHUNT_VERIFY="0.1%", **WRONG)
    assert [row["rule"] for row in job.report["quarantined"]] == ["matmul.pad"]
    assert not job.report["jobs"][0]["reproducible"]


@pytest.mark.parametrize(("error", "mismatches"), [(0.01, 0), (1, 1)])
def test_a_sum_that_carries_on_from_its_result_is_held_to_the_bound(run_job, error, mismatches):
    source = f"""
        from fake_reductions import *
        torch, x, out = Torch(), counting(3000, 96) % 7 - 3, np.full(96, 100, np.float32)

        assert sum_rows(torch, out.copy(), x, accumulates=True)  # passes probation

        def vendor(_):
            out[:] += x.sum(0)
            out[95] += {error}

        assert sum_rows(torch, out, x, accumulates=True, vendor=vendor)
        assert (out == 100 + x.sum(0)).all()
    """
    assert checks(run_job(source, SHUNT_VERIFY="1")) == (1, mismatches)


@pytest.mark.parametrize(
    ("case", "parameter"),
    [("layer norm", 5), ("layer norm", 6), ("layer norm's parameter gradients", 7)],
    ids=["mean", "rstd", "bias"],
)
def test_every_output_is_checked(run_job, case, parameter):
    source = f"""
        import sys
        sys.path.append({str(HERE)!r})
        import replay
        case = replay.load("2.11")["cases"][{case + ", float32"!r}]
        torch, arena, store = Torch(), replay.map_arena(), replay.play_vendor
        replay.play(torch, arena, case)  # passes probation

        def store_with_one_change(arena, case, arguments):
            store(arena, case, arguments)
            address = bytes.fromhex(case["launches"][0]["parameters"][{parameter}])
            ctypes.c_float.from_address(*struct.unpack("P", address)).value += 1

        replay.play_vendor = store_with_one_change
        replay.play(torch, arena, case)
    """
    assert checks(run_job(source, SHUNT_VERIFY="1")) == (1, 1)
