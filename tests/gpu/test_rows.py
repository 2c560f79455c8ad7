"""Chains with sums, norms, softmaxes, dropouts and concatenations give the bits that their launches
give one by one, and leave the generator where stock leaves it."""

import json
import re
from functools import cache

import pytest
from conftest import ROOT, UNFUSED

RANDOM_CUTS = {"LD_PRELOAD": str(ROOT / "build" / "faults" / "random_cuts.so")}
FEW_WIDTHS = [6, 49, 128, 768, 8192]
GRADIENTS = "shunt_norm_gradients"
FUNCTIONS = {"sum", "mean", "softmax", "log_softmax", "layer_norm", "rms_norm", "keep"}
FUNCTIONS |= {"column_sum", "column_mean", "roll", "normalise", "scale_shift"}
FUNCTIONS |= {"norm_weight_gradient", "norm_bias_gradient", "group_gradient"}
FUNCTIONS |= {f"{name}_backward" for name in ("softmax", "log_softmax", "layer_norm", "rms_norm")}


@pytest.fixture(scope="module")
def scripts(start, sanitizer):
    return {
        "stock": start("stock", "row_cases.py"),
        "exact": start("exact", "row_cases.py"),
        "on, cut": start("on", "row_cases.py", **RANDOM_CUTS),
        "on, unfused": start("on", "row_cases.py", **UNFUSED),
        "one width": start("exact", "row_cases.py", 128),  # A record lists only so many ops.
        "one ragged width": start("exact", "row_cases.py", 197),
        "checked": start("exact", "row_cases.py", *FEW_WIDTHS, 2048, SHUNT_VERIFY="100%"),
        "memcheck": start("exact", "row_cases.py", *FEW_WIDTHS, 2048, tool=sanitizer("memcheck")),
        "racecheck": start("exact", "row_cases.py", *FEW_WIDTHS, tool=sanitizer("racecheck")),
        # The width of 2048 brings a large case, which is too slow to check in every kernel.
        "gradients": start("exact", "row_cases.py", 2048, tool=sanitizer("racecheck", GRADIENTS)),
    }


@cache
def digests(script):
    return next(json.loads(line) for line in script.wait().splitlines() if line.startswith("{"))


def substituted_ops(script):
    (record,) = (json.loads(path.read_text()) for path in script.directory.glob("*.json"))
    return " ".join(op["op"] for op in record["ops"] if op.get("substituted"))


@pytest.mark.parametrize(("fused", "alone"), [("exact", "stock"), ("on, cut", "on, unfused")])
def test_fused_bits_are_those_of_the_launches_alone(scripts, fused, alone):
    found, expected = digests(scripts[fused]), digests(scripts[alone])
    assert [case for case in expected if found[case] != expected[case]] == []
    assert scripts[fused].substituted()["fuse.rows"] > len(expected)


def test_every_function_was_fused(scripts):
    script = scripts["one width"]
    digests(script)
    assert FUNCTIONS - set(re.findall(r"\w+", substituted_ops(script))) == set()


def test_a_ragged_norm_is_one_kernel(scripts):
    script = scripts["one ragged width"]
    digests(script)
    lines = substituted_ops(script)
    assert "ragged_rstd:a,normalise" in lines and "ragged_rms_rstd:a,rescale" in lines


def test_shadow_checks_pass(scripts):
    digests(scripts["checked"])
    report = scripts["checked"].report()
    (checked,) = (row["checked"] for row in report["rules"] if row["rule"] == "fuse.rows")
    assert checked > 100 and report["totals"]["mismatches"] == 0


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_compute_sanitizer_is_clean(scripts, tool):
    assert "0 errors" in scripts[tool].wait()
    assert scripts[tool].substituted()["fuse.rows"] > 100


def test_racecheck_is_clean_with_a_norms_gradients(scripts):
    script = scripts["gradients"]
    assert "0 errors" in script.wait()
    assert any(GRADIENTS in path.read_text() for path in script.directory.glob("*.json"))
