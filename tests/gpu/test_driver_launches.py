"""Launches that go straight to the driver are counted by name, and no launch is counted twice."""

import pytest
from conftest import UNFUSED

KERNELS = {
    "by_address": "by_address",
    "with_triton": "triton_count",
    "xla": "add",
    "runtime": "cos_",
}


@pytest.fixture(scope="module")
def scripts(start):
    options = UNFUSED | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    return {how: start("observe", "driver_launches.py", how, **options) for how in KERNELS}


@pytest.mark.parametrize("how", KERNELS)
def test_launches_are_counted_once(scripts, how):
    scripts[how].wait()
    kernels = scripts[how].report()["kernels"]
    assert [row["forwarded"] for row in kernels if KERNELS[how] in row["name"]] == [10], kernels
