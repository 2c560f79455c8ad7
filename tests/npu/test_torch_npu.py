"""Shunt between the real torch_npu and the stand-in CANN. This checks how torch_npu finds and calls
the operators. It says nothing of what the real CANN does with them."""

import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"
STANDIN = BUILD / "standin/cann"
OTHER_LIBRARIES = ["hccl", "acl_op_compiler", "acl_tdt_channel", "ge_runner", "graph"]
# torch_npu takes these with dlsym, so no import shows them.
LOOKED_UP = """aclSetCompileopt aclrtSynchronizeStreamWithTimeout aclrtSynchronizeDevice
    aclrtSynchronizeDeviceWithTimeout aclrtSetStreamFailureMode aclrtSetOpWaitTimeout
    aclrtSetOpExecuteTimeOut aclrtCtxSetSysParamOpt aclrtSetSysParamOpt aclrtSetDeviceSatMode
    aclrtDestroyStreamForce"""


@pytest.fixture(scope="session")
def cann_home(tmp_path_factory):
    """The stand-in runtime, with a function that returns success for each other import."""
    home = tmp_path_factory.mktemp("cann")
    for folder in ("lib64", "opp", "runtime", "compiler"):
        (home / folder).mkdir()
    package = Path(importlib.util.find_spec("torch_npu").origin).parent
    binaries = [*package.glob("_C*.so"), *package.glob("lib/*.so")]
    imports = subprocess.check_output(["nm", "-Du", *binaries], text=True)
    names = {*re.findall(r" U ((?:acl(?!nn)|Msprof|rt[A-Z])\w+)", imports), *LOOKED_UP.split()}
    source = home / "succeed.c"
    source.write_text("".join(f"__attribute__((weak)) int {f}() {{ return 0; }}" for f in names))
    runtime = home / "lib64/libascendcl.so"
    sources = [HERE.parent / "standin/cann/runtime.cc", "-x", "c", source]
    subprocess.run(["c++", "-shared", "-fPIC", *sources, "-o", runtime], check=True)
    for name in OTHER_LIBRARIES:
        (home / f"lib64/lib{name}.so").symlink_to(runtime)
    return home


# 0 runs both phases at once, 1 leaves the second to another thread, and 2 leaves it both.
@pytest.mark.parametrize("task_queue", ["0", "1", "2"])
def test_torch_npu_reaches_the_hooks_and_gets_right_answers(cann_home, tmp_path, task_queue):
    environment = os.environ | {
        "ASCEND_HOME_PATH": str(cann_home),
        "ASCEND_OPP_PATH": str(cann_home / "opp"),
        "TASK_QUEUE_ENABLE": task_queue,
        "LD_LIBRARY_PATH": f"{cann_home}/lib64:{STANDIN}",
        "LD_PRELOAD": str(BUILD / "libshunt.so"),
        "SHUNT_DIR": str(tmp_path),
        "SHUNT_ENABLE": "matmul.fold",
    }
    subprocess.run([sys.executable, HERE / "job.py"], env=environment, check=True)
    report = json.loads(subprocess.check_output([BUILD / "shunt", "report", "--json", tmp_path]))
    assert [(row["rule"], row["substituted"]) for row in report["rules"]] == [("matmul.fold", 3)]
    assert {row["op"] for row in report["declined"]} >= {
        "permute fn=copy shape=12x4x300 dtype=f32 a=1x3600x12",
        "reduce shape=4x300x12 dim=1 dtype=f32",
    }
    assert "x_block=12 r_block=256" in report["advice"][0]["advice"]
