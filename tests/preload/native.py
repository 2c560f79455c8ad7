"""Small C libraries and programs that a test builds for itself, and what binutils say of a file."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = ROOT / "build" / "libshunt.so"
COMMAND = ROOT / "build" / "shunt"
CUDA_INCLUDE = os.environ.get("CUDA_INCLUDE", "/usr/local/cuda/include")


def run(*command, preload=(), **variables):
    """Standard output of a command that must succeed, in an environment of only these variables."""
    environment = {"PATH": os.environ["PATH"], "LD_PRELOAD": " ".join(map(str, preload))}
    done = subprocess.run(
        command, env=environment | variables, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def compile_c(output, *arguments):
    output.parent.mkdir(parents=True, exist_ok=True)
    includes = [f"-I{ROOT}", f"-I{CUDA_INCLUDE}"]
    run("cc", "-D_GNU_SOURCE", *includes, "-Wl,--no-as-needed", "-o", output, *arguments)
    return output


def compile_library(output, *arguments):
    return compile_c(output, "-shared", "-fPIC", *arguments)


def exports(path):
    """Each exported name, with its version as nm prints it."""
    return re.findall(r"^\w+ [^A] (\S+)$", run("nm", "-D", "--defined-only", path), re.MULTILINE)
