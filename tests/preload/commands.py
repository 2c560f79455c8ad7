"""Running the `shunt` command, and jobs under it."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHUNT = ROOT / "build" / "shunt"
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "PYTHONPATH": str(ROOT / "tests" / "standin"),
    "OPENBLAS_NUM_THREADS": "1",
    "SHUNT_MIN_BYTES": "0",
}
TRAINING = "from fake_training import *\nimport os, subprocess, sys\nfrom pathlib import Path\n"


def shunt(*arguments, status=0, stdin=None, **variables):
    done = subprocess.run(
        [SHUNT, *map(str, arguments)],
        env=ENVIRONMENT | {name: str(value) for name, value in variables.items()},
        input=stdin,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == status, done.stderr
    return done


def shunt_json(command, *arguments, **how):
    return json.loads(shunt(command, "--json", *arguments, **how).stdout)


def training(source):
    """Source in which `job` is a stand-in training job."""
    return TRAINING + "job = Training()\n" + textwrap.dedent(source)


def python(source):
    return ["--", sys.executable, "-c", training(source)]


def only_record(directory):
    (path,) = directory.glob("*.json")
    return json.loads(path.read_text())
