"""`shunt doctor` on small libraries that import what real ones do."""

import json
import struct
import sys
import venv

import pytest
from commands import SHUNT, shunt
from fake_torch import ADD_KERNEL, COPY_KERNEL
from native import ROOT, compile_library

LAUNCH = "void cudaLaunchKernel(void); void launch(void) { cudaLaunchKernel(); }"


def library(path, source, *arguments):
    path.parent.mkdir(parents=True, exist_ok=True)
    (path.parent / "source.c").write_text(source)
    return compile_library(path, path.parent / "source.c", *arguments)


def runtime(folder, soname):
    flags = f"-Wl,-soname,{soname},--default-symver"
    return library(folder / soname, "void cudaLaunchKernel(void) {}", flags)


def torch(folder, version, soname="libcudart.so.13"):
    kernels = f'const char *kernels[] = {{"{COPY_KERNEL}", "{ADD_KERNEL}", "_ZN2at6native3erf"}};'
    path = folder / "torch" / "lib" / "libtorch_cuda.so"
    library(path, LAUNCH + kernels, runtime(folder / "nvidia", soname))
    (folder / "torch" / "version.py").write_text(f"\n__version__ = '{version}'\n")
    return path


def doctor(path, status):
    """The findings about files, as "level: finding". Whatever is not ok must say what to do."""
    result = json.loads(shunt("doctor", "--json", path, status=status).stdout)
    assert all(row["advice"] for row in result["findings"] if row["level"] != "ok")
    rows = [row for row in result["findings"] if row["subject"] != "self-test"]
    return [f"{row['level']}: {row['finding']}" for row in rows]


@pytest.mark.parametrize("major", [12, 13])
def test_a_known_pytorch_is_examined_once(tmp_path, major):
    torch(tmp_path, "2.11.0", f"libcudart.so.{major}")
    (tmp_path / "again").symlink_to("torch")
    (tmp_path / "loop").symlink_to(".")
    (tmp_path / "libscript.so").write_text("INPUT(libother.so.1)")
    calls, known, others = doctor(tmp_path, 0)
    assert calls == f"ok: Shunt sees its calls to cudaLaunchKernel@libcudart.so.{major}"
    assert known == "ok: PyTorch 2.11: kernels recognised: strided_elementwise (2)"
    assert others.startswith("note: PyTorch 2.11: unknown layout, so forwarded: unrolled")


@pytest.mark.parametrize(
    ("version", "soname", "problem"),
    [
        ("2.99.0", "libcudart.so.13", "PyTorch 2.99: unknown layout, so forwarded: strided"),
        ("nightly", "libcudart.so.13", "its PyTorch version cannot be read"),
        ("2.6.0", "libcudart.so.11.0", "Shunt has no hook for the version of cudaLaunchKernel@"),
    ],
)
def test_a_pytorch_out_of_reach_is_a_problem(tmp_path, version, soname, problem):
    findings = doctor(torch(tmp_path, version, soname), 1)
    assert any(finding.startswith(f"problem: {problem}") for finding in findings), findings


def test_lookups_and_a_static_runtime(tmp_path):
    source = """#include <dlfcn.h>
        __attribute__((section(".nvFatBinSegment"))) int kernels = 1;
        void *find(void *handle) { return dlsym(handle, "cublasLtMatmul"); }"""
    assert doctor(library(tmp_path / "xla_plugin.so", source), 0) == [
        "ok: Shunt sees its lookups of cublasLtMatmul",
        "note: these have a static CUDA runtime, so their launches are at most counted: "
        "xla_plugin.so",
    ]


@pytest.mark.parametrize(
    ("version", "finding"),
    [
        (120405, "ok: cuBLAS 12.4.5 does not have the split-K fault"),
        (130100, "note: cuBLAS 13.1.0 has the split-K fault"),
        (130800, "ok: cuBLAS 13.8.0 does not have the split-K fault"),
    ],
)
def test_the_split_k_fault(tmp_path, version, finding):
    library(tmp_path / "job.so", LAUNCH)
    library(tmp_path / "libcublasLt.so.12", f"long cublasLtGetVersion() {{ return {version}; }}")
    assert doctor(tmp_path, 0)[1].startswith(finding)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda whole: whole[: len(whole) // 2], "it is truncated or damaged"),
        (lambda whole: whole[:20], "it is truncated or damaged"),
        (lambda whole: b"", "it is not an ELF library or program"),
        (lambda whole: b"PK\3\4" + whole, "it is not an ELF library or program"),
        (
            lambda whole: whole[:18] + struct.pack("H", 183) + whole[20:],
            "it was built for another processor than x86-64",
        ),
    ],
)
def test_a_damaged_or_foreign_file_is_named(tmp_path, damage, cause):
    path = library(tmp_path / "job.so", LAUNCH)
    path.write_bytes(damage(path.read_bytes()))
    assert doctor(path, 1) == [f"problem: cannot be read: {cause}"]


def test_an_empty_library_in_a_folder_is_named(tmp_path):
    library(tmp_path / "job.so", LAUNCH)
    (tmp_path / "libtorch_cuda.so").touch()
    assert doctor(tmp_path, 1)[1].startswith("problem: cannot be read")


def test_a_wrong_result_is_a_problem_even_if_its_own_rule_did_not_fire(tmp_path):
    torch(tmp_path, "2.11.0")
    python = tmp_path / "bin" / "python"
    python.parent.mkdir()
    verdicts = json.dumps({"matmul.fold": False, "matmul.pad": True})
    python.write_text(f"#!/bin/sh\necho '{verdicts}' > $SHUNT_DIR/shunt-$SHUNT_RUN_ID-verdicts")
    python.chmod(0o755)
    done = shunt("doctor", "--json", tmp_path, LD_LIBRARY_PATH=SHUNT.parent / "standin", status=1)
    rows = [row for row in json.loads(done.stdout)["findings"] if row["subject"] == "self-test"]
    assert [row["level"] for row in rows] == ["problem", "note", "note"]


def test_the_self_test_says_why_launches_are_not_queued(tmp_path):
    torch(tmp_path, "2.11.0")
    python = tmp_path / "bin" / "python"
    python.parent.mkdir()
    python.write_text(
        f"#!{sys.executable}\nimport os\nfrom fake_torch import *\nTorch().transpose()\n"
        "Path('{SHUNT_DIR}/shunt-{SHUNT_RUN_ID}-verdicts'.format(**os.environ)).write_text('{}')"
    )
    python.chmod(0o755)
    paths = {"LD_LIBRARY_PATH": SHUNT.parent / "standin", "PYTHONPATH": ROOT / "tests" / "standin"}
    done = shunt("doctor", tmp_path, **paths)
    assert "launches are not queued: CUDA_LAUNCH_BLOCKING is set" in done.stdout


def test_a_library_that_needs_a_newer_driver_function_is_named(tmp_path):
    source = "int cuFutureFunction(void); int call(void) { return cuFutureFunction(); }"
    library(tmp_path / "job.so", LAUNCH + source, SHUNT.parent / "standin" / "libcuda.so.1")
    assert any("would not see its calls to cuFutureFunction" in f for f in doctor(tmp_path, 0))


def test_a_folder_with_nothing_to_hook_and_a_missing_one(tmp_path):
    assert doctor(tmp_path, 1) == ["problem: nothing here makes a call that Shunt hooks"]
    assert "No such file" in shunt("doctor", tmp_path / "missing", status=1).stderr


def test_a_files_name_cannot_drive_the_terminal(tmp_path):
    library(tmp_path / "\x1b[2Jjob.so", LAUNCH)
    assert "/?[2Jjob.so\n  ok " in shunt("doctor", tmp_path).stdout


@pytest.mark.parametrize(("name", "examined"), [("libcustom.so", True), ("libcudnn.so.9", False)])
def test_only_the_vendors_own_libraries_are_passed_over(tmp_path, name, examined):
    library(tmp_path / name, LAUNCH, runtime(tmp_path, "libcudart.so.13"))
    status = 0 if examined else 1
    assert any("sees its calls" in finding for finding in doctor(tmp_path, status)) == examined


def test_by_default_a_conda_environments_own_libraries_are_examined_too(tmp_path):
    library(tmp_path / "lib" / "job.so", LAUNCH)
    (tmp_path / "conda-meta").mkdir()
    venv.create(tmp_path, symlinks=True)
    assert "lib/job.so" in shunt("doctor", PATH=tmp_path / "bin").stdout
