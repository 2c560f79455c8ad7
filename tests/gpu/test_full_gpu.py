"""With no memory left, what needs scratch is forwarded and the rest is still substituted."""

import os

import pytest


@pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="it needs the GPU to itself")
def test_a_gpu_that_is_full_before_the_first_substitution(start):
    script = start("on", "full_gpu_job.py", SHUNT_MIN_BYTES="")
    script.wait()
    reasons = {row["reason"] for row in script.report()["declined"]}
    assert "too little device memory was free to take scratch" in reasons
    assert script.substituted().get("matmul.pad", 0) == 0
    assert script.substituted()["permute.trans"] > 0
