import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
sys.path.append(str(ROOT / "bench"))

from arms import environment  # noqa: E402

# What is queued and fused must not depend on how busy the machine is.
os.environ.setdefault("SHUNT_SPARE_CORE", "on")
# A test that counts the calls of a rule for lone launches must keep chains from taking them.
UNFUSED = {"SHUNT_DISABLE": "fuse"}


def report(directory):
    command = [ROOT / "build" / "shunt", "report", "--json", directory]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def substituted(directory):
    return {row["rule"]: row["substituted"] for row in report(directory)["rules"]}


class Script:
    """A script of this folder, started under one arm with the size thresholds at zero.

    Its standard input ends when a test waits for it, so a script can read that to await its turn.
    """

    def __init__(self, directory, arm, name, *arguments, tool=(), **variables):
        self.directory, self.is_misread = directory, "MISREAD" in variables
        variables = {"SHUNT_DIR": str(directory), "SHUNT_MIN_BYTES": "0"} | variables
        self.process = subprocess.Popen(
            [*tool, sys.executable, HERE / name, *map(str, arguments)],
            env=environment(arm, **variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def wait(self):
        output = self.process.communicate(timeout=400)[0]
        assert self.process.returncode == 0, output[-4000:]
        # Probation would otherwise hide a wrong kernel from the tests, and a false alarm too.
        warnings = [line for line in output.splitlines() if "than Shunt's substitute" in line]
        assert self.is_misread or not warnings, "\n".join(warnings)
        return output

    def report(self):
        return report(self.directory)

    def substituted(self):
        return substituted(self.directory)


@pytest.fixture(scope="session")
def start(tmp_path_factory):
    scripts = []

    def start_script(*arguments, **options):
        scripts.append(Script(tmp_path_factory.mktemp("records"), *arguments, **options))
        return scripts[-1]

    yield start_script
    for script in scripts:
        script.process.kill()


@pytest.fixture(scope="session")
def sanitizer():
    """The command for one of compute-sanitizer's tools, checking Shunt's kernels only."""
    path = shutil.which("compute-sanitizer", path=os.environ["PATH"] + ":/usr/local/cuda/bin")
    assert path, "compute-sanitizer is not installed"

    def command(tool, kernels="shunt_"):
        return [path, f"--tool={tool}", f"--kernel-name=kns={kernels}", "--error-exitcode=9"]

    return command
