"""`shunt tune` and SHUNT_PLAN. In the stand-in one tile is fast, and one faster but wrong."""

import json
import signal
import subprocess
import sys
import time

import pytest
from commands import ENVIRONMENT, ROOT, SHUNT, shunt, shunt_json

STANDINS = ROOT / "build" / "standin"
FAST_TILE = 13
JOB = """
from fake_cublas import *
blas = Standin()
for repeats, m in (1, 24), (5, 32):
    for _ in range(repeats):
        blas.gemm(*(case := operands(m, 8, 64)))
        assert is_product(*case)
    print(blas.last.tile)
blas.gemm(*operands(24, 19, 33))
"""


@pytest.fixture
def records(run_job):
    return run_job(JOB, SHUNT_MODE="observe").directory


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """One run of the tuner: what it printed, and the plan that it wrote."""
    folder = tmp_path_factory.mktemp("tuned")
    shunt("run", "--", sys.executable, "-c", JOB, SHUNT_DIR=folder, SHUNT_MODE="observe")
    summary = shunt_json("tune", folder, "-o", folder / "plan", LD_LIBRARY_PATH=STANDINS)
    return summary, (folder / "plan").read_text()


@pytest.fixture
def plan(tuned, tmp_path):
    path = tmp_path / "plan.json"
    path.write_text(tuned[1])
    return path


def tiles(done):
    return [*map(int, done.stdout.split())]


def test_the_most_expensive_come_first(tuned):
    rows = tuned[0]["matmuls"]
    assert [(row["op"].split()[1], row["calls"]) for row in rows] == [("m=32", 5), ("m=24", 1)]
    assert all(row["planned"] and row["best_us"] == row["vendor_us"] / 2 for row in rows)


def test_it_prints_the_saving_for_each_step_and_no_progress_into_a_pipe(records, tuned, tmp_path):
    (path,) = records.glob("*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"steps": 2, "step_ns": 40_000_000}))
    done = shunt("tune", records, "-o", tmp_path / "plan", LD_LIBRARY_PATH=STANDINS)
    saved_us = sum(
        row["calls"] * (row["default_us"] - row["best_us"]) for row in tuned[0]["matmuls"]
    )
    assert saved_us > 0 and done.stderr == ""
    assert f"saves {saved_us / 2000:.3g} ms of GPU time in each step of 40.0 ms" in done.stdout


def test_a_plan_is_applied(run_job, plan):
    document = json.loads(plan.read_text())
    assert (document["gpu"], document["cublas"]) == ("NVIDIA H100 (stand-in)", 130100)
    assert FAST_TILE not in tiles(run_job(JOB))
    plan.write_bytes(b"\xef\xbb\xbf" + plan.read_bytes().replace(b"\n", b"\r\n"))
    done = run_job(JOB, SHUNT_PLAN=str(plan))
    assert (tiles(done), done.stderr) == ([FAST_TILE] * 2, "")
    assert done.calls()["matmul.tile"] == 6


def test_a_plan_is_not_judged_by_a_kernel_that_drops_the_tail(run_job, tmp_path):
    source = """
        from fake_cublas import *
        out, a, b = long_k()
        a[:, -1] = 9
        Standin().gemm(out, a, b)
        assert is_product(out, a, b)
    """
    path = tmp_path / "plan.json"
    shunt("tune", run_job(source).directory, "-o", path, LD_LIBRARY_PATH=STANDINS)
    done = run_job(source, SHUNT_PLAN=str(path), SHUNT_VERIFY="1")
    assert (done.calls(), done.stderr) == ({"matmul.tile": 1}, "")


def edited(**changes):
    return lambda text: json.dumps(json.loads(text) | changes)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: "", "truncated"),
        (lambda text: text + " " * (4 << 20), "larger than 4 MiB"),
        (lambda text: "[]", "not a plan"),
        (lambda text: text.replace("m=24", "m=x"), "matmul 2: m=x"),
        (lambda text: text.replace('"stages"', '"steps"'), 'no valid "stages"'),
        (edited(matmuls=[{}] * 5000), "more than 4096"),
        (edited(version=2), "version is not 1"),
        (edited(gpu="NVIDIA H200"), "tuned for NVIDIA H200"),
        (edited(cublas=120804), "cuBLAS 120804"),
    ],
)
def test_an_unusable_plan_gets_one_warning(run_job, plan, damage, cause):
    plan.write_text(damage(plan.read_text()))
    done = run_job(JOB, SHUNT_PLAN=str(plan))
    (warning,) = done.stderr.splitlines()
    assert cause in warning
    assert tiles(done) == tiles(run_job(JOB))


def test_a_planned_split_that_drops_the_tail_is_refused(run_job, plan):
    document = json.loads(plan.read_text())
    for entry in document["matmuls"]:
        entry["kernel"] |= {"split": 9, "reduction": 2}
    plan.write_text(json.dumps(document))
    assert "no_tiling" in run_job(JOB, SHUNT_PLAN=str(plan)).reasons()


@pytest.mark.parametrize(("cluster", "blocks"), [(3, 2), (4, 4), (6, 4), (0, "any")])
def test_large_clusters_are_refused_under_mps(run_job, plan, cluster, blocks):
    document = json.loads(plan.read_text())
    for entry in document["matmuls"]:
        entry["kernel"]["cluster"] = cluster
    plan.write_text(json.dumps(document))
    assert tiles(run_job(JOB, SHUNT_PLAN=str(plan))) == [FAST_TILE] * 2
    shared = run_job(JOB, SHUNT_PLAN=str(plan), CUDA_MPS_PIPE_DIRECTORY="mps")
    assert (FAST_TILE in tiles(shared)) == (blocks == 2)
    assert ("no_tiling" in shared.reasons()) == (blocks != 2)


def test_an_interrupted_run_keeps_its_results(run_job, tmp_path):
    many = "from fake_cublas import *\nblas = Standin()\n"
    many += "for m in range(20, 40): blas.gemm(*operands(m, 8, 64))"
    path = tmp_path / "plan.json"
    with subprocess.Popen(
        [SHUNT, "tune", run_job(many).directory, "-o", path],
        env=ENVIRONMENT | {"LD_LIBRARY_PATH": STANDINS},
        stdout=subprocess.DEVNULL,
    ) as tuner:
        while tuner.poll() is None and not path.exists():
            time.sleep(0.005)
        tuner.send_signal(signal.SIGINT)
    assert tuner.returncode == 128 + signal.SIGINT
    assert 1 <= len(json.loads(path.read_text())["matmuls"]) < 20


def test_a_record_with_mismatched_types_is_not_tuned(records, tmp_path):
    (record,) = records.glob("*.json")
    record.write_text(record.read_text().replace("dtype=f16", "dtype=f64"))
    done = shunt("tune", records, "-o", tmp_path / "plan", status=1, LD_LIBRARY_PATH=STANDINS)
    assert "no matmul that can be tuned" in done.stderr


def test_mistakes_are_named(records, tmp_path):
    path = tmp_path / "plan.json"
    empty = tmp_path / "empty"
    empty.mkdir()
    assert "-o" in shunt("tune", records, status=2).stderr
    assert "no records" in shunt("tune", empty, "-o", path, status=1).stderr
    assert "cannot write" in shunt("tune", records, "-o", empty / "no" / "plan", status=1).stderr
    missing = ["--cublas", empty / "libcublasLt.so.13"]
    done = shunt("tune", records, "-o", path, *missing, status=1, LD_LIBRARY_PATH=STANDINS)
    assert "the job's cuBLAS 13.1.0" in done.stderr
    assert not path.exists()
