"""Fused foreach ops give stock's bits. The scripts all start at once, since start-up is most of
their time."""

import json
from functools import cache

import pytest
from conftest import ROOT

KINDS = ["functors", "optimisers", "programs"]
# In the first build no pause ends a window. The second ends windows at random, even inside an op.
WAYS = {
    "patient": (KINDS, {"LD_PRELOAD": str(ROOT / "build/faults/patient.so")}),
    "cut": (KINDS[1:], {"LD_PRELOAD": str(ROOT / "build/faults/random_cuts.so")}),
    "checked": (KINDS[2:], {"SHUNT_VERIFY": "100%"}),
}


@pytest.fixture(scope="module")
def scripts(start, sanitizer):
    started = {"stock": start("stock", "foreach_job.py", *KINDS)}
    for way, (kinds, variables) in WAYS.items():
        started[way] = start("exact", "foreach_job.py", *kinds, **variables)
    started["memcheck"] = start(
        "exact", "foreach_job.py", "few_programs", tool=sanitizer("memcheck")
    )
    return started


@cache
def result(script):
    return next(json.loads(line) for line in script.wait().splitlines() if line.startswith("{"))


@pytest.mark.parametrize(("way", "kind"), [(way, kind) for way in WAYS for kind in WAYS[way][0]])
def test_same_bits_as_stock(scripts, way, kind):
    stock, shunt = (result(scripts[name])[kind]["digests"] for name in ("stock", way))
    assert [name for name, bits in stock.items() if shunt[name] != bits] == []
    assert scripts[way].substituted()["fuse.foreach"] > len(stock) / 2 > 0


def foreach_launches(script, kind):
    """Clipping's norm is a sum, which is no part of a chain."""
    kernels = result(script)[kind]["kernels"].items()
    return {name: n for name, n in kernels if "multi_tensor_apply" in name and "LpNorm" not in name}


@pytest.mark.parametrize("kind", KINDS[:2])
def test_no_foreach_kernel_of_pytorchs_is_left(scripts, kind):
    assert len(foreach_launches(scripts["stock"], kind)) > 20
    assert foreach_launches(scripts["patient"], kind) == {}


def test_shadow_checks_pass(scripts):
    result(scripts["checked"])
    (job,) = scripts["checked"].report()["jobs"]
    assert job["checked"] > 100
    assert job["mismatches"] == 0


def test_compute_sanitizer_is_clean(scripts):
    assert "0 errors" in scripts["memcheck"].wait()
    assert scripts["memcheck"].substituted()["fuse.foreach"] > 20
