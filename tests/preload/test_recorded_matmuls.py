"""The cuBLAS calls of each real PyTorch are decoded with their precision, and give that PyTorch's
CPU results: over the stand-in cuBLAS, and with the descriptors of real releases of cuBLASLt."""

import json
from pathlib import Path

import pytest
from cublas_calls import COMPUTE_32F, COMPUTE_64F, COMPUTE_TF32
from replay import HERE, RELEASES

REAL_CUBLAS = Path(__file__).resolve().parents[2] / "build" / "cublas"
COMPUTE_TYPES = {"tf32": COMPUTE_TF32, "f64": COMPUTE_64F}
REAL_VERSIONS = {"12.8.4.1": 120804, "13.1.0.3": 130100, "13.11.0.59": 131100}


def borrowing(release):
    """Source that gives the stand-in the descriptors of that release."""
    found = [*(REAL_CUBLAS / release).glob("nvidia/*/lib/libcublasLt.so.*")]
    assert found, f"cuBLAS {release} is missing: `make test-preload` installs it"
    return f"""
from fake_cublas import *
assert ctypes.CDLL(STANDINS / "libcublasLt.so.13").standin_borrow_descriptors({bytes(found[0])!r})
"""


def check_replay(run_job, release, before="", major=None):
    done = run_job(
        f"""{before}
import json, sys
sys.path.append({str(HERE)!r})
from replay_matmuls import replay
print(json.dumps(replay({release!r}, {major})))
""",
    )
    outcomes = json.loads(done.stdout)
    assert outcomes == {
        name: {"right": True, "compute": COMPUTE_TYPES.get(name.split(", ")[1], COMPUTE_32F)}
        for name in outcomes
    }
    # Padding gains nothing in f32 and f64, so their misaligned calls are decoded and declined.
    assert done.calls() == {"matmul.fold": 12, "matmul.pad": 20, "matmul.small": 10}
    # No rule takes a tiny matmul in f64. The last one that is asked gives the reason.
    assert done.reasons() - {"no_rule", "library_version"} == {"types"}
    assert done.stderr == ""
    return done


@pytest.mark.parametrize("release", RELEASES)
def test_pytorchs_matmuls_are_decoded(run_job, release):
    check_replay(run_job, release)


@pytest.mark.parametrize("cublas", REAL_VERSIONS)
def test_real_descriptors_are_read_and_written(run_job, cublas):
    report = check_replay(run_job, RELEASES[-1], borrowing(cublas), major=13).report
    assert any(f" cublas={REAL_VERSIONS[cublas]} " in row["op"] for row in report["chosen"])


@pytest.mark.parametrize("cublas", REAL_VERSIONS)
def test_descriptors_of_an_older_programs_size_are_decoded(run_job, cublas):
    source = "Standin().matmul(*(case := operands(24, 19, 33))); assert is_product(*case)"
    assert run_job(borrowing(cublas) + source).calls() == {"matmul.pad": 1}


@pytest.mark.parametrize(
    ("attributes", "variables"), [({41: 1}, {}), ({}, {"CUBLAS_BATCH_INVARIANCE_FLAGS": "1"})]
)
def test_a_call_that_must_not_depend_on_its_batch_is_left_alone(run_job, attributes, variables):
    source = f"Standin().matmul(*operands(24, 19, 33), attributes={attributes})"
    done = run_job(borrowing("13.11.0.59") + source, **variables)
    assert (done.calls(), done.reasons()) == ({}, {"attributes"})
