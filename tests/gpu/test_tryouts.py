"""Tryouts and the profile on a GPU: neither changes a bit, and exact rules earn their place on a
card that looks unknown, also from the PTX."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ROOT

pytestmark = pytest.mark.alone

STEPS = 460
CUDA_PATH = os.environ["PATH"] + ":/usr/local/cuda/bin"
UNKNOWN = str(ROOT / "build" / "faults" / "unknown_card.so")
COMPILE = """
import ctypes, sys
cuda, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert not cuda.cuInit(0) and not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0)
assert not cuda.cuCtxSetCurrent(handle)
assert not cuda.cuModuleLoadData(ctypes.byref(handle), open(sys.argv[1], "rb").read())
"""


def ptx_of(library, folder):
    """Writes each module's PTX to a file, and has the driver compile all into its cache at once."""
    image, paths = library.read_bytes(), []
    for start in (
        found.start() for found in re.finditer(rb"\x50\xed\x55\xba\x01\x00\x10\x00", image)
    ):
        size = 16 + int.from_bytes(image[start + 8 : start + 16], "little")
        (folder / "module.fatbin").write_bytes(image[start : start + size])
        dump = [shutil.which("cuobjdump", path=CUDA_PATH), "--dump-ptx", folder / "module.fatbin"]
        text = subprocess.run(dump, check=True, capture_output=True, text=True).stdout
        paths.append(folder / f"{len(paths)}.ptx")
        paths[-1].write_text(text[text.index(".version") :].split("Fatbin ")[0])
    with ThreadPoolExecutor(12) as pool:
        list(
            pool.map(
                lambda path: subprocess.run([sys.executable, "-c", COMPILE, path], check=True),
                paths,
            )
        )
    return str(folder)


@pytest.fixture(scope="module")
def finished(start, tmp_path_factory):
    def job(arm, **variables):
        return start(arm, "stepping_job.py", STEPS, SHUNT_MIN_BYTES="1M", **variables)

    ptx = ptx_of(ROOT / "build" / "libshunt.so", tmp_path_factory.mktemp("ptx"))
    jobs = {arm: job(arm) for arm in ("stock", "exact", "observe")}
    jobs |= {
        "unknown": job("on", LD_PRELOAD=UNKNOWN),
        "ptx": job("on", LD_PRELOAD=UNKNOWN, PTX_FOLDER=ptx),
    }
    for script in jobs.values():
        script.process.stdout.readline()
    return {
        name: (json.loads(script.wait().splitlines()[-1]), script) for name, script in jobs.items()
    }


def test_neither_changes_a_bit(finished):
    print({name: answer["ms"] for name, (answer, _) in finished.items()})
    assert len({answer["digest"] for answer, _ in finished.values()}) == 1


@pytest.mark.parametrize("name", ["exact", "unknown", "ptx"])
def test_parts_are_timed_and_their_rules_fire(finished, name):
    script = finished[name][1]
    print(script.report()["tryouts"])
    assert {row["part"] for row in script.report()["tryouts"]} >= {"chains", "single kernels"}
    fired = {rule for rule, calls in script.substituted().items() if calls}
    assert {"launch.queue", "fuse.map", "permute.trans"} <= fired
    assert name == "exact" or not any(rule.startswith(("matmul", "reduce")) for rule in fired)


def test_an_observed_job_gets_a_profile_and_a_prediction(finished):
    (job,) = finished["observe"][1].report()["jobs"]
    print(job)
    launches = {row["family"]: row["launches"] for row in job["profile"]["families"]}
    assert launches["elementwise ops and copies"] > 60 and launches["matmuls"] >= 11
    assert job["profile"]["waits"] == 1 and "predicted_speedup" in job
    assert 0 < job["profile"]["replay_after_ns"] < job["profile"]["replay_ns"]
