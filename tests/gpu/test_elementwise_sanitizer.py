"""The permute kernels under compute-sanitizer."""

import pytest

RULES = ["permute.rows", "permute.gather", "permute.trans"]


@pytest.mark.parametrize(("tool", "cases"), [("memcheck", 400), ("racecheck", 160)])
def test_compute_sanitizer_is_clean(start, sanitizer, tool, cases):
    # Without the caching allocator every tensor is an allocation of its exact size.
    script = start(
        "exact",
        "elementwise_cases.py",
        cases,
        tool=sanitizer(tool),
        PYTORCH_NO_CUDA_MEMORY_CACHING="1",
    )
    assert "0 errors" in script.wait()
    assert all(script.substituted()[rule] for rule in RULES)
