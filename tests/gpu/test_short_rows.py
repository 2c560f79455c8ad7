"""reduce.short gives stock's bits."""

import pytest
from test_rows import digests

ENABLED = {"SHUNT_ENABLE": "reduce.short"}
WIDTHS = [2, 3, 6, 16, 24, 49, 64, 120, 197, 512, 1023]
TOOLS = ["memcheck", "racecheck"]


@pytest.fixture(scope="module")
def scripts(start, sanitizer):
    return {
        "stock": start("stock", "row_cases.py", *WIDTHS),
        "exact": start("exact", "row_cases.py", *WIDTHS, **ENABLED),
    } | {
        tool: start("exact", "row_cases.py", 6, 49, 512, tool=sanitizer(tool), **ENABLED)
        for tool in TOOLS
    }


def test_same_bits_as_stock(scripts):
    assert digests(scripts["exact"]) == digests(scripts["stock"])
    assert scripts["exact"].substituted()["reduce.short"] >= 2 * len(WIDTHS)


@pytest.mark.parametrize("tool", TOOLS)
def test_compute_sanitizer_is_clean(scripts, tool):
    assert "0 errors" in scripts[tool].wait()
    assert scripts[tool].substituted()["reduce.short"]
