"""Batch and group norms, as each real PyTorch launches them, through the decoders, probation and
the kernels."""

import json
import textwrap

import pytest
from commands import shunt_json
from replay import HERE, RELEASES
from replay_channel_norms import recording

RULES = {"reduce.batch_norm", "reduce.group_norm"}
LAST_WITH_GROUP_NORM = 14
PRELUDE = f"""
import json, sys
sys.path.append({str(HERE)!r})
from arena import map_arena
from replay_channel_norms import *
cases, arena = recording("2.11")["cases"], map_arena()
"""


@pytest.fixture
def run(run_job):
    def run_source(source, **variables):
        return run_job(PRELUDE + textwrap.dedent(source), **variables)

    return run_source


def test_recorded_launches_compute_what_pytorch_meant(run):
    job = run(f"""
        for release in {RELEASES!r}:
            recorded = recording(release)
            torch = Torch(recorded["version"], recorded["cuda"])
            print(json.dumps({{n: outcome(torch, arena, c) for n, c in recorded["cases"].items()}}))
    """)
    for release, line in zip(RELEASES, job.stdout.splitlines(), strict=True):
        has_groups = int(release.split(".")[1]) <= LAST_WITH_GROUP_NORM
        expected = {
            name: "substituted" if has_groups or case["family"] == "batch_norm" else "forwarded"
            for name, case in recording(release)["cases"].items()
        }
        assert json.loads(line) == expected, release
    assert job.stderr == ""


def test_the_last_pass_of_a_group_norms_gradient_passes_probation_and_is_substituted(run):
    source = f"""
        for release in {RELEASES!r}:
            recorded = recording(release)
            torch = Torch(recorded["version"], recorded["cuda"])
            print(last_pass_is_substituted(torch, arena, recorded["cases"]))
    """
    job = run(source, CUDA_LAUNCH_BLOCKING="0", SHUNT_SPARE_CORE="on")
    expected = [str(int(release.split(".")[1]) <= LAST_WITH_GROUP_NORM) for release in RELEASES]
    assert (job.stdout.split(), job.stderr) == (expected, "")


def test_shadow_checks_pass_every_pass(run):
    source = """
        torch = Torch()
        for name, case in cases.items():
            for _ in range(2 * name.endswith("bfloat16")):
                outcome(torch, arena, case)
    """
    job = run(source, SHUNT_VERIFY="1")
    assert (job.calls("checked").keys(), job.stderr) == (RULES, "")


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("forward, channels first", "weight", "bias"),
        ("backward, channels first", "dweight", "dbias"),
        ("backward, channels last", "sum", "product"),
        ("statistics, channels last", "mean", "spread"),
        ("group sums, channels first", "sum", "product"),
    ],
)
def test_probation_finds_parameters_that_have_changed_places(run, name, first, second):
    job = run(f"""
        case = cases[{name + ", bfloat16"!r}]
        case["launches"] = [next(filter(kernel_of, case["launches"]))]
        kernel = kernel_of(case["launches"][0])
        swap = {{{first!r}: {second!r}, {second!r}: {first!r}}}
        PARAMETERS[kernel] = " ".join(swap.get(word, word) for word in PARAMETERS[kernel].split())
        assert outcome(Torch(), arena, case) == "forwarded"
    """)
    assert job.calls() == {} and "another result than Shunt's substitute" in job.stderr


def test_a_strided_tensor_and_a_fused_relu_are_forwarded(run):
    job = run("""
        torch = Torch()
        for layout, index, at, byte in ("first", 0, 40, "ff"), ("last", 9, 0, "01"):
            (launch,) = cases[f"forward, channels {layout}, float32"]["launches"]
            old = launch["parameters"][index]
            launch["parameters"][index] = old[:at] + byte + old[at + 2 :]
            assert is_forwarded(torch, launch)
    """)
    assert (job.calls(), job.reasons()) == ({}, {"operands"})


@pytest.mark.parametrize("name", ["forward", "backward"])
def test_a_result_that_outgrows_the_stage_is_tried_in_parts(run, name):
    """Without a weight there is one trial, which keeps this quick."""
    job = run(f"""
        shape, random = (25, 12, 3499), np.random.default_rng(0)
        x, dy, y = random.standard_normal((3, *shape), np.float32)
        mean, rstd, dweight, dbias = random.random((4, 12), np.float32) + 0.5
        (recorded,) = cases[{name + ", channels first, float32"!r}]["launches"]
        outputs = dict(y=y, dx=y, dweight=dweight, dbias=dbias)
        launch = relaunch(recorded, shape, x=x, dy=dy, mean=mean, rstd=rstd, **outputs)
        assert y.nbytes > 4 << 20 and is_forwarded(Torch(), launch)
    """)
    assert (job.calls(), job.stderr) == ({"reduce.batch_norm": 1}, "")


def test_a_channel_that_outgrows_the_stage_waits_for_a_smaller_call_to_pass(run):
    job = run("""
        torch, random = Torch(), np.random.default_rng(0)
        (recorded,) = cases["backward, channels first, float32"]["launches"]

        def forwards(*shape):
            x, dy, dx = random.standard_normal((3, *shape), np.float32)
            mean, rstd, dweight, dbias = random.random((4, shape[1]), np.float32) + 0.5
            outputs = dict(dx=dx, dweight=dweight, dbias=dbias)
            launch = relaunch(recorded, shape, x=x, dy=dy, mean=mean, rstd=rstd, **outputs)
            return is_forwarded(torch, launch)

        assert forwards(2, 1, 600_000)
        assert ctypes.CDLL("libcuda.so.1").standin_launch_count() <= 1, "there is no trial"
        assert forwards(4, 3, 64) and not forwards(2, 1, 600_000)
    """)
    assert (job.calls(), job.stderr) == ({"reduce.batch_norm": 2}, "")


def test_explain_gives_a_plan():
    line = "channels pass=backward shape=256x64x56x56 dtype=bf16 float_weight=1"
    assert shunt_json("explain", "--device", "h100", line)["rule"] == "reduce.batch_norm"
