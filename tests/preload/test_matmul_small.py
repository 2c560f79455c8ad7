"""matmul.small through the real hooks and probation, over the stand-in cuBLAS."""

import textwrap

import pytest

CALLS = """
from fake_cublas import *
blas = Standin()
tiny = nans(400, 3, 2, dtype="f4"), integers(400, 3, 5, dtype="f4"), integers(400, 5, 2, dtype="f4")
misaligned = nans(8, 19, 21), integers(8, 19, 33), integers(8, 21, 33).transpose(0, 2, 1)

def multiply(out, a, b):
    out[...] = np.nan
    blas.gemm(out, a, b, "cublasGemmStridedBatchedEx", alpha=2)
    assert is_product(out, 2 * a, b)
"""


@pytest.fixture
def job(run_job):
    return lambda source, **variables: run_job(CALLS + textwrap.dedent(source), **variables)


@pytest.mark.parametrize("verify", ["0", "1"])
def test_both_kinds_of_kernel_pass_probation_and_their_checks(job, verify):
    done = job("for call in 3 * [tiny, misaligned]: multiply(*call)", SHUNT_VERIFY=verify)
    assert (done.calls(), done.stderr) == ({"matmul.small": 6}, "")
    assert bool(done.calls("checked")) == (verify == "1")


def test_a_result_that_outgrows_the_stage_is_tried_in_parts(job):
    done = job("""
        a, b = integers(1, 140_000, 2, dtype="f4"), integers(1, 2, 8, dtype="f4")
        multiply(nans(1, 140_000, 8, dtype="f4"), a, b)
    """)
    assert (done.calls(), done.stderr) == ({"matmul.small": 1}, "")


@pytest.mark.parametrize("mode", ["exact", "observe"])
def test_other_modes_keep_the_vendors_kernel(job, mode):
    assert job("multiply(*tiny)", SHUNT_MODE=mode).calls() == {}


@pytest.mark.parametrize(("enable", "calls"), [("none", 2), ("matmul.small", 4)])
def test_misaligned_batches_keep_the_vendors_rounding_unless_enabled(job, enable, calls):
    source = "for call in 2 * [tiny, misaligned]: multiply(*call)"
    done = job(source, SHUNT_MIN_BYTES="1", SHUNT_ENABLE=enable)
    assert done.calls() == {"matmul.small": calls}
    assert ("opt_in" in done.reasons()) == (enable == "none")
