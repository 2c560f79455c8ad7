"""Failures, forks, exits and races leave the job's results right."""

import shutil
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from commands import shunt_json
from fake_torch import COPY_KERNEL, STANDINS
from native import CUDA_INCLUDE, LIBRARY, ROOT, compile_c, compile_library, run

SOURCES = ROOT / "tests" / "preload" / "abuse"


@pytest.mark.parametrize("what", ["driver", "memory"])
def test_each_internal_call_fails_in_turn(tmp_path, what):
    scarce_memory = compile_library(tmp_path / "scarce.so", SOURCES / "scarce_memory.c")
    printed = run(
        sys.executable,
        SOURCES / "fail_in_turn.py",
        what,
        preload=[LIBRARY, scarce_memory],
        PYTHONPATH=f"{ROOT}/tests/standin:{ROOT}/tests/record",
        OPENBLAS_NUM_THREADS="1",
        SHUNT_MIN_BYTES="0",
        SHUNT_DIR=str(tmp_path / "records"),
    )
    turns, turns_that_forwarded = map(int, printed.split())
    print(f"{turns} failures, of which {turns_that_forwarded} made Shunt forward")
    assert turns > turns_that_forwarded >= 5


def build_job(folder, *flags):
    (folder / "lib").mkdir()
    (folder / "version.py").write_text("\n__version__ = '2.11.0'\n")
    torch = shutil.copy(STANDINS / "cuda13" / "libtorch_cuda.so", folder / "lib")
    libraries = [torch, STANDINS / "libcuda.so.1", f"-Wl,-rpath,{folder}/lib:{STANDINS}"]
    return compile_c(folder / "job", "-O1", "-g", *flags, SOURCES / "job.c", *libraries)


def misbehave(job, how, library=LIBRARY, **variables):
    """Returns the launches, and how many of them were substituted."""
    variables |= {
        "SHUNT_MIN_BYTES": "0",
        "SHUNT_SPARE_CORE": "on",
        "SHUNT_DIR": str(job.parent / "records"),
    }
    command = ["setarch", "-R", "env", f"LD_PRELOAD={library}", job, how, COPY_KERNEL]
    launches = int(run(*command, **variables))
    report = shunt_json("report", job.parent / "records")
    assert any(row["rule"] == "launch.queue" for row in report["rules"]) or how == "exit"
    return launches, report["totals"]["substituted"]


def test_a_thousand_forks_while_a_thread_plans(tmp_path):
    launches, substituted = misbehave(build_job(tmp_path), "fork")
    assert launches == substituted > 1
    assert len([*tmp_path.glob("records/*.json")]) == 1


def test_exit_while_threads_launch(tmp_path):
    job = build_job(tmp_path)
    totals = [misbehave(job, "exit")[1] for _ in range(50)]
    assert all(before < after for before, after in pairwise(totals))
    assert len([*tmp_path.glob("records/*.json")]) == 50


def test_contexts_streams_and_threads_come_and_go(tmp_path):
    launches, substituted = misbehave(build_job(tmp_path), "churn")
    assert launches == substituted


@pytest.mark.parametrize("how", ["churn", "exit"])
def test_thread_sanitizer_finds_no_race(tmp_path, how):
    control = tmp_path / "control"
    shunt_json("ctl", "--file", control, "on")
    _, substituted = misbehave(
        build_job(tmp_path, "-fsanitize=thread"),
        how,
        library=ROOT / "build" / "tsan" / "libshunt.so",
        SHUNT_CONTROL=str(control),
        SHUNT_VERIFY="0.1",
        TSAN_OPTIONS="halt_on_error=1",
    )
    assert substituted > 0


def test_a_compiler_that_inherits_the_preload_gives_the_same_output(tmp_path):
    source = tmp_path / "empty.ptx"
    source.write_text(".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry e() { ret; }")
    output = tmp_path / "empty.cubin"

    def assemble(*preload):
        ptxas = Path(CUDA_INCLUDE).parent / "bin" / "ptxas"
        run(ptxas, "-arch=sm_90", source, "-o", output, preload=preload, LD_BIND_NOW="1")
        return output.read_bytes()

    assert assemble(LIBRARY) == assemble()


def test_a_library_in_the_place_of_an_unloaded_one_is_not_taken_for_it(run_job):
    """The loader would put the second library, and so its first stub, where the first one was."""
    job = run_job("""
        import _ctypes
        first = Torch(cuda=12)
        assert first.transpose()
        _ctypes.dlclose(first.library._handle)
        assert not Torch(cuda=12, name="extension.so").transpose()
    """)
    assert sum(job.calls().values()) == 1
