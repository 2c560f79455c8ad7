"""Fused foreach ops give stock's bits. The scripts all start at once, since start-up is most of
their time."""

import json
from functools import cache

import pytest
from conftest import ROOT

PROGRAMS, SANITIZED_PROGRAMS = 400, 80
JOBS = {"functors": [], "optimisers": [], "programs": [PROGRAMS]}
# In the first build no pause ends a window. The second ends windows at random, even inside an op.
WAYS = {
    "patient": {"LD_PRELOAD": str(ROOT / "build/faults/patient.so")},
    "cut": {"LD_PRELOAD": str(ROOT / "build/faults/random_cuts.so")},
    "checked": {"SHUNT_VERIFY": "100%"},
    "plain": {},
}
WHOLE = [("functors", "patient"), ("optimisers", "patient")]
OTHERS = [("optimisers", "cut"), ("programs", "plain"), ("programs", "cut")]


@pytest.fixture(scope="module")
def scripts(start, sanitizer):
    started = {kind: start("stock", "foreach_job.py", kind, *JOBS[kind]) for kind in JOBS}
    for kind, way in [*WHOLE, *OTHERS, ("programs", "checked")]:
        started[kind, way] = start("exact", "foreach_job.py", kind, *JOBS[kind], **WAYS[way])
    for tool in "memcheck", "racecheck":
        arguments = "foreach_job.py", "programs", SANITIZED_PROGRAMS
        started[tool] = start("exact", *arguments, tool=sanitizer(tool))
    return started


@cache
def result(script):
    return next(json.loads(line) for line in script.wait().splitlines() if line.startswith("{"))


def compare(scripts, kind, way):
    stock, shunt = result(scripts[kind]), result(scripts[kind, way])
    assert [name for name, bits in stock["digests"].items() if shunt["digests"][name] != bits] == []
    assert scripts[kind, way].substituted()["fuse.foreach"] > len(stock["digests"]) / 2 > 0
    return stock, shunt


def foreach_launches(run):
    """Clipping's norm is a sum, which is no part of a chain."""
    kernels = run["kernels"].items()
    return {name: n for name, n in kernels if "multi_tensor_apply" in name and "LpNorm" not in name}


@pytest.mark.parametrize(("kind", "way"), WHOLE)
def test_same_bits_with_no_foreach_kernel_left(scripts, kind, way):
    stock, shunt = compare(scripts, kind, way)
    assert sum(foreach_launches(stock).values()) > len(stock["digests"])
    assert foreach_launches(shunt) == {}


@pytest.mark.parametrize(("kind", "way"), OTHERS)
def test_same_bits_wherever_windows_end(scripts, kind, way):
    compare(scripts, kind, way)


def test_shadow_checks_pass(scripts):
    compare(scripts, "programs", "checked")
    (job,) = scripts["programs", "checked"].report()["jobs"]
    assert job["checked"] > PROGRAMS / 4
    assert job["mismatches"] == 0


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_compute_sanitizer_is_clean(scripts, tool):
    assert "0 errors" in scripts[tool].wait()
    assert scripts[tool].substituted()["fuse.foreach"] > SANITIZED_PROGRAMS / 4
