"""Indexing, depthwise convolutions and softmaxes across an axis, as each real PyTorch launches
them, through the decoders, probation and the kernels."""

import json
import textwrap

import pytest
from replay import HERE, RELEASES, load

RULES = {"index.gather", "index.add", "conv.depthwise", "reduce.softmax"}
CASES = load("2.11", HERE / "slow_kernels")["cases"]
PRELUDE = f"""
import json, sys
sys.path.append({str(HERE)!r})
from replay import *
cases, arena = load("2.11", HERE / "slow_kernels")["cases"], map_arena()
"""


@pytest.fixture
def run(run_job):
    def run_source(source, **variables):
        return run_job(PRELUDE + textwrap.dedent(source), **variables)

    return run_source


def test_recorded_launches_compute_what_pytorch_meant(run):
    job = run(f"""
        for release in {RELEASES!r}:
            recorded = load(release, HERE / "slow_kernels")
            torch = Torch(recorded["version"], recorded["cuda"])
            print(json.dumps({{n: outcome(torch, arena, c) for n, c in recorded["cases"].items()}}))
    """)
    others = {
        (release, name): outcome
        for release, line in zip(RELEASES, job.stdout.splitlines(), strict=True)
        for name, outcome in json.loads(line).items()
        if outcome != "substituted"
    }
    assert (others, job.calls().keys(), job.stderr) == ({}, RULES, "")


def test_exact_mode_leaves_out_only_what_rounds_otherwise(run):
    source = """
        torch = Torch()
        print(json.dumps([n for n, c in cases.items() if outcome(torch, arena, c) == "forwarded"]))
    """
    rounding = "index_add", "scatter_add", ", weight,", "softmax"
    expected = [name for name in CASES if any(word in name for word in rounding)]
    assert json.loads(run(source, SHUNT_MODE="exact").stdout) == expected


def test_shadow_checks_pass_every_kernel(run):
    source = """
        torch = Torch()
        for case in 2 * [*cases.values()]:
            assert "wrong" not in play(torch, arena, case)
    """
    job = run(source, SHUNT_VERIFY="1")
    assert (job.calls("checked").keys(), job.stderr) == (RULES, "")


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith("float32")])
def test_probation_finds_a_kernel_that_computes_something_else(run, name):
    job = run(f"""
        case = cases[{name!r}]
        case["expected"][-1]["values"] = [value + 1 for value in case["expected"][-1]["values"]]
        assert outcome(Torch(), arena, case) == "forwarded"
    """)
    assert job.calls() == {} and "another result than Shunt's substitute" in job.stderr


def test_atomic_adds_of_blank_terms_are_tried_ever_more_rarely_and_can_still_pass(run):
    name = next(name for name in CASES if name.startswith("index_add") and "float32" in name)
    job = run(f"""
        torch, case = Torch(), cases[{name!r}]

        def launches_on_zeros():
            arena[: len(case["memory"]) // 2] = bytes(len(case["memory"]) // 2)
            before, (launch,) = torch.library.standin_launch_count(), case["launches"]
            parameters = [*map(bytes.fromhex, launch["parameters"])]
            how = dict(entry_point=launch["entry_point"], vendor=lambda arguments: None)
            torch.launch(launch["name"], parameters, launch["grid"], launch["block"], **how)
            return torch.library.standin_launch_count() - before

        assert 5 < sum(launches_on_zeros() > 1 for _ in range(300)) < 20
        assert "substituted" in (play(torch, arena, case) for _ in range(300))
    """)
    assert job.reasons() == {"probation"} and job.stderr == ""
