"""Launches recorded from each real PyTorch go through the decoders, the rules and the kernels, and
must give what that PyTorch computes on the CPU."""

import json
import re
import textwrap

import pytest
from replay import HERE, NO_RESULTS, RELEASES, load

EVERY_RULE = "permute,reduce"

# The minor versions in which a family is decoded, where that is not all of them.
DECODED_IN = {"layer_norm": range(6, 16), "norm_parameters": range(9, 17)}

# Decoded, and then declined by every rule.
LEFT_TO_PYTORCH = ("sum rows",)
# Its recorded result overflows, which is no evidence, so the kernel stays on probation.
UNPROVEN = ("layer norm's input gradient, float16",)
FAST_CAT = r"CatArrayBatchedCopy_(vectorized|aligned\w+OpaqueTypeILj4)"


def is_substituted(name, case, minor):
    if not case["family"] or name.startswith(LEFT_TO_PYTORCH + UNPROVEN):
        return False
    # Dense cats that move whole vectors, or load them of 4-byte elements, are left as they are.
    if any(re.search(FAST_CAT, launch["name"]) for launch in case["launches"]):
        return False
    return minor in DECODED_IN.get(case["family"], [minor])


# These still have the kernels of 2.8.
EARLY_NIGHTLY = "2.9.0.dev20250708"
PRELUDE = f"import json, sys\nsys.path.append({str(HERE)!r})\nfrom replay import *\n"


@pytest.mark.parametrize(
    ("release", "version"), [*((release, None) for release in RELEASES), ("2.8", EARLY_NIGHTLY)]
)
def test_recorded_launches_compute_what_pytorch_meant(run_job, release, version):
    source = PRELUDE + f"print(json.dumps(replay({release!r}, {version!r})))"
    job = run_job(source, SHUNT_ENABLE=EVERY_RULE)
    minor = int((version or release).split(".")[1])
    expected = {
        name: "substituted" if is_substituted(name, case, minor) else "forwarded"
        for name, case in load(release)["cases"].items()
        if not name.startswith(NO_RESULTS)
    }
    assert json.loads(job.stdout) == expected
    assert job.stderr == ""


@pytest.mark.parametrize(("rows", "aligned"), [(250, 0), (256, 1)])
def test_the_last_of_two_flags_means_aligned_and_not_rms(run_job, rows, aligned):
    source = f"""
        case = load("2.8")["cases"]["layer norm's parameter gradients, float32"]
        name = case["launches"][0]["name"].replace("Lb0ELb0EEEv", "Lb0ELb{aligned}EEEv")
        random = np.random.default_rng(0)
        gradient, x = random.standard_normal((2, {rows}, 128), np.float32)
        mean, rstd = random.standard_normal((2, {rows}, 1), np.float32)
        expected = (gradient * (x - mean) * rstd).sum(0), gradient.sum(0)
        results = np.zeros((2, 128), np.float32)
        addresses = [array.ctypes.data for array in (gradient, x, mean, rstd, *results)]
        parameters = [struct.pack("q", number) for number in ({rows}, 128, *addresses)]

        torch = Torch({EARLY_NIGHTLY!r})
        for vendor in lambda _: np.copyto(results, expected), None:
            results[:] = 0
            torch.launch(name, parameters, (4, 1, 1), (32, 8, 1), vendor=vendor)
            assert np.allclose(results, expected, atol=1e-4)
    """
    job = run_job(PRELUDE + textwrap.dedent(source))
    assert (job.calls(), job.stderr) == ({"reduce.direct": 2}, "")


@pytest.mark.parametrize(
    ("case", "known", "unknown"),
    [
        ("layer norm's parameter gradients", "Lb0EEEv", "Lb0ELb1EEEv"),
        ("layer norm's parameter gradients", "Lb0ELb0ELb0E", "Lb0E"),
        ("layer norm's parameter gradients", "Lj64E", "Lj64ELj2E"),
        ("layer norm", "Lb0EEEv", "Lb0ELb1EEEv"),
        ("layer norm's input gradient", "Lb0EEEv", "Li4ELb0EEEv"),
        ("log softmax", "EpilogueEEEv", "EpilogueELb1EEEv"),
        ("multiply", "BinaryFunctorIfff", "BinaryFunctorIffN3c104HalfE"),
    ],
)
def test_a_kernel_with_other_template_arguments_is_not_decoded(run_job, case, known, unknown):
    source = f"""
        case = load("2.11")["cases"][{case + ", float32"!r}]
        (launch,) = case["launches"]
        assert {known!r} in launch["name"]
        launch["name"] = launch["name"].replace({known!r}, {unknown!r})
        assert outcome(Torch(), map_arena(), case) == "forwarded"
    """
    job = run_job(PRELUDE + textwrap.dedent(source))
    assert job.calls() == {} and job.reasons() <= {"no_rule", "unknown_layout", "types"}
