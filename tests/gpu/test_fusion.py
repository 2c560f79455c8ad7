"""Chains in real PyTorch: random programs, other allocators, the profiler and the sanitizer."""

import json
import re

import pytest
from conftest import ROOT

PROGRAMS, FEW_PROGRAMS = 2000, 300
RANDOM_CUTS = {"LD_PRELOAD": str(ROOT / "build" / "faults" / "random_cuts.so")}
MISREAD = {"LD_PRELOAD": str(ROOT / "build" / "faults" / "misread.so"), "MISREAD": "meaning"}
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
PROGRAM_RUNS = {
    "stock": ("stock", PROGRAMS, {}),
    "random cuts": ("exact", PROGRAMS, RANDOM_CUTS),
    "checked, expandable": ("exact", FEW_PROGRAMS, EXPANDABLE | {"SHUNT_VERIFY": "1"}),
    "freed_input": ("exact", FEW_PROGRAMS, RANDOM_CUTS | {"TRAP": "freed_input"}),
    "freed_temporary": ("exact", FEW_PROGRAMS, RANDOM_CUTS | {"TRAP": "freed_temporary"}),
}
OTHER_ALLOCATORS = {
    "async": {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
    "uncached": {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
}


def answer_of(script):
    return json.loads(next(line for line in script.wait().splitlines() if line.startswith("{")))


@pytest.fixture(scope="module")
def runs(start, sanitizer):
    """By name: the script and its answer. All run side by side."""
    scripts = {
        name: start(arm, "fusion_programs_job.py", count, **variables)
        for name, (arm, count, variables) in PROGRAM_RUNS.items()
    }
    scripts |= {name: start("on", "fusion_job.py", **v) for name, v in OTHER_ALLOCATORS.items()}
    scripts["stock profile"] = start("stock", "fusion_job.py", "--profile")
    scripts["profile"] = start("on", "fusion_job.py", "--profile")
    scripts["pool"] = start("on", "fusion_job.py", "--pool")
    scripts["sanitizer"] = start("on", "fusion_job.py", tool=sanitizer("memcheck"))
    scripts["masks"] = start("exact", "mask_job.py")
    scripts["misread masks"] = start("exact", "mask_job.py", **MISREAD)
    answers = {}

    def result(name):
        if name not in answers:
            answers[name] = answer_of(scripts[name])
        return scripts[name], answers[name]

    return result


def seeds_that_differ(runs, name):
    pairs = zip(runs(name)[1]["digests"], runs("stock")[1]["digests"], strict=False)
    return [seed for seed, (found, expected) in enumerate(pairs) if found != expected]


@pytest.mark.parametrize("name", ["random cuts", "checked, expandable"])
def test_random_programs_give_stock_bits(runs, name):
    assert seeds_that_differ(runs, name) == []
    script, answer = runs(name)
    assert script.substituted()["fuse.map"] > len(answer["digests"])
    assert script.report()["totals"]["mismatches"] == 0


def test_peak_memory_is_stocks(runs):
    assert runs("profile")[1]["peak"] == runs("stock profile")[1]["peak"]


@pytest.mark.parametrize("trap", ["freed_input", "freed_temporary"])
def test_the_programs_catch_a_planted_trap(runs, trap):
    assert seeds_that_differ(runs, trap)


@pytest.mark.parametrize("name", OTHER_ALLOCATORS)
def test_nothing_is_fused_with_another_allocator(runs, name):
    script, answer = runs(name)
    assert answer["digests"] == runs("stock profile")[1]["digests"]
    assert "fuse.map" not in script.substituted()


def test_chains_fuse_under_the_profiler_and_a_lone_step_keeps_its_operator(runs):
    stock, fused = runs("stock profile")[1], runs("profile")[1]
    assert fused["digests"] == stock["digests"]
    chains = [operator for operator, kernel in fused["kernels"] if kernel.startswith("shunt_chain")]
    assert "aten::mul" in chains and len(fused["kernels"]) <= len(stock["kernels"]) - 10, fused
    assert [operator for operator, kernel in fused["kernels"] if "sigmoid" in kernel] == [
        "aten::sigmoid"
    ]


@pytest.mark.parametrize("name", ["pool", "sanitizer"])
def test_a_job_fuses_in_a_pool_and_is_clean_under_the_sanitizer(runs, name):
    script, answer = runs(name)
    assert answer["digests"] == runs("stock profile")[1]["digests"]
    assert script.substituted()["fuse.map"] > 0


def test_kernels_whose_masks_never_vary_are_substituted_and_right(runs):
    """Only the last call's masks vary, and that call would be a trial."""
    script, answer = runs("masks")
    assert all(answer["right"])
    ops = [row["op"] for row in script.report()["chosen"] if row.get("substituted")]
    assert {"bf16" in op for op in ops if "masked_fill" in op} == {True, False}, ops
    assert any("where" in op for op in ops), ops


def test_a_misread_fill_value_is_found_before_a_mask_is_set(runs):
    script, answer = runs("misread masks")
    assert all(answer["right"])
    assert re.search("shape=32x32 [^']*steps=masked_fill", str(script.report()["notes"]))
