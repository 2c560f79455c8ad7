import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
from native import LIBRARY, compile_library

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"


@dataclass
class Finished:
    stdout: str
    stderr: str
    directory: Path

    @property
    def report(self):
        command = [BUILD / "shunt", "report", "--json", self.directory]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)

    def calls(self, outcome="substituted"):
        """Calls by rule, leaving out the rules that had none."""
        return {row["rule"]: row[outcome] for row in self.report["rules"] if row.get(outcome)}

    def queued(self, outcome="substituted"):
        return self.calls(outcome).get("launch.queue", 0)

    def reasons(self):
        return {row["name"] for row in self.report["reasons"]}


@pytest.fixture
def run_job(tmp_path):
    """Runs Python source, with tests/standin/fake_torch.py imported, under the real libshunt.so."""

    def run(source, **variables):
        directory = tmp_path / f"records{len(list(tmp_path.iterdir()))}"
        directory.mkdir()
        environment = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(HERE.parent / "standin"),
            "OPENBLAS_NUM_THREADS": "1",
            "LD_PRELOAD": str(BUILD / "libshunt.so"),
            "SHUNT_DIR": str(directory),
            "SHUNT_MIN_BYTES": "0",
        }
        script = "from fake_torch import *\n" + textwrap.dedent(source)
        done = subprocess.run(
            [sys.executable, "-c", script],
            env=environment | variables,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return Finished(done.stdout, done.stderr, directory)

    return run


@pytest.fixture(scope="session")
def odd_files(tmp_path_factory):
    """Gives an LD_PRELOAD with abuse/odd_files.c behind Shunt."""
    built = compile_library(tmp_path_factory.mktemp("odd") / "odd.so", HERE / "abuse/odd_files.c")
    return lambda library=LIBRARY: f"{library} {built}"
