"""Fused foreach ops give stock's bits. The scripts all start at once, since start-up is most of
their time."""

import json

import pytest

JOBS = {"functors": [], "optimisers": [], "programs": [600]}
SANITIZED_PROGRAMS = 120


@pytest.fixture(scope="module")
def scripts(start, sanitizer):
    started = {
        (arm, kind): start(arm, "foreach_job.py", kind, *arguments)
        for arm in ("stock", "exact")
        for kind, arguments in JOBS.items()
    }
    started["checked"] = start("exact", "foreach_job.py", "optimisers", SHUNT_VERIFY="100%")
    for tool in "memcheck", "racecheck":
        arguments = "foreach_job.py", "programs", SANITIZED_PROGRAMS
        started[tool] = start("exact", *arguments, tool=sanitizer(tool))
    return started


def result(script):
    return next(json.loads(line) for line in script.wait().splitlines() if line.startswith("{"))


def compare(scripts, kind):
    stock, shunt = (result(scripts[arm, kind]) for arm in ("stock", "exact"))
    assert stock["digests"]
    assert [name for name, bits in stock["digests"].items() if shunt["digests"][name] != bits] == []
    return stock, shunt


def launches(run, part):
    """Clipping's norm is a sum, which is no part of a chain."""
    kernels = run["kernels"].items()
    return {name: count for name, count in kernels if part in name and "LpNorm" not in name}


@pytest.mark.parametrize("kind", ["functors", "optimisers"])
def test_same_bits_with_no_foreach_kernel_left(scripts, kind):
    stock, shunt = compare(scripts, kind)
    assert sum(launches(stock, "multi_tensor_apply").values()) > len(stock["digests"])
    assert launches(shunt, "multi_tensor_apply") == {}
    assert sum(launches(shunt, "shunt_foreach").values()) >= len(stock["digests"]) * 0.95


def test_random_programs_with_aliases_frees_and_cuts(scripts):
    compare(scripts, "programs")
    assert scripts["exact", "programs"].substituted()["fuse.foreach"] > JOBS["programs"][0]


def test_shadow_checks_pass(scripts):
    scripts["checked"].wait()
    (job,) = scripts["checked"].report()["jobs"]
    assert job["checked"] > 20
    assert job["mismatches"] == 0
    assert scripts["checked"].substituted()["fuse.foreach"] > 20


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_compute_sanitizer_is_clean(scripts, tool):
    assert "0 errors" in scripts[tool].wait()
    assert scripts[tool].substituted()["fuse.foreach"] > SANITIZED_PROGRAMS
