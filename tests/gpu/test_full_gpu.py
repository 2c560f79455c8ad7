"""With no memory left, what needs scratch is forwarded and the rest is still substituted."""

import pytest

pytestmark = pytest.mark.alone
SEARCHES = [("eager", ""), ("graphed", ""), ("eager", "expandable_segments:True")]


@pytest.fixture(scope="module")
def scripts(start):
    """They import PyTorch side by side, and each touches the GPU only once it is waited for."""
    return {"full": start("on", "full_gpu_job.py", SHUNT_MIN_BYTES="")} | {
        (arm, kind, allocator): start(
            arm, "memory_job.py", kind, SHUNT_MIN_BYTES="", PYTORCH_CUDA_ALLOC_CONF=allocator
        )
        for arm in ("stock", "on")
        for kind, allocator in SEARCHES
    }


def test_a_gpu_that_is_full_before_the_first_substitution(scripts):
    script = scripts["full"]
    script.wait()
    reasons = {row["reason"] for row in script.report()["declined"]}
    assert "too little device memory was free to take scratch" in reasons
    assert script.substituted().get("matmul.pad", 0) == 0
    assert script.substituted()["permute.trans"] > 0


@pytest.mark.parametrize(("kind", "allocator"), SEARCHES)
def test_the_largest_allocation_is_stocks(scripts, kind, allocator):
    def largest(arm):
        lines = scripts[arm, kind, allocator].wait().splitlines()
        return int(next(line for line in lines if line.isdigit()))

    in_stock, with_shunt = largest("stock"), largest("on")
    print(f"{kind} {allocator}: {in_stock} MiB in stock, {with_shunt} with Shunt")
    assert with_shunt >= in_stock - 32
    assert scripts["on", kind, allocator].substituted()["matmul.pad"] >= 2
