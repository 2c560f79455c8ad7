"""The interpreter on random layouts: stock's bits in every byte of each output's storage, and
nothing for compute-sanitizer to find."""

import pytest

CASES = 210
TABLE = "shunt_chain_table"
KERNELS = ["shunt_chain_small", "shunt_chain_large"]


@pytest.fixture(scope="module")
def scripts(start, sanitizer):
    def checked(tool, **variables):
        return start("exact", "chain_cases.py", 42, tool=sanitizer(tool), **variables)

    def with_table(tool):
        return start("exact", "chain_cases.py", 0, "table", tool=tool)

    return {
        "stock": start("stock", "chain_cases.py", CASES, "table"),
        "exact": start("exact", "chain_cases.py", CASES, "table"),
        # Without the caching allocator every tensor is an allocation of its exact size. Nothing is
        # fused then, but the lone functions run in the same kernels.
        "memcheck": checked("memcheck", PYTORCH_NO_CUDA_MEMORY_CACHING="1"),
        "racecheck": checked("racecheck"),
        "table, memcheck": with_table(sanitizer("memcheck")),
        # Only a large tensor gets a table, and racecheck would take very long over every launch.
        "table, racecheck": with_table([*sanitizer("racecheck", TABLE), "--launch-count=2"]),
    }


def case_lines(script):
    return [line for line in script.wait().splitlines() if line.startswith("case ")]


def ran(script, kernel):
    return any(kernel in path.read_text() for path in script.directory.rglob("*.json"))


def ran_both_kernels(script):
    return all(ran(script, kernel) for kernel in KERNELS)


def test_same_bits_as_stock(scripts):
    stock, shunt = case_lines(scripts["stock"]), case_lines(scripts["exact"])
    assert len(stock) > CASES
    assert [line for line, expected in zip(shunt, stock, strict=True) if line != expected] == []
    substituted = scripts["exact"].substituted()
    assert min(substituted[rule] for rule in ("fuse.map", "permute.rows", "permute.trans")) >= 20
    assert ran_both_kernels(scripts["exact"]) and ran(scripts["exact"], TABLE)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_compute_sanitizer_is_clean(scripts, tool):
    assert "0 errors" in scripts[tool].wait()
    assert ran_both_kernels(scripts[tool])


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_compute_sanitizer_is_clean_with_a_table(scripts, tool):
    script = scripts[f"table, {tool}"]
    assert "0 errors" in script.wait() and ran(script, TABLE)
