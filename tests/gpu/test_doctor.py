"""`shunt doctor` on this machine's own environment."""

import json
import subprocess
from pathlib import Path

SHUNT = Path(__file__).resolve().parents[2] / "build" / "shunt"


def test_every_rule_fires_and_is_right():
    done = subprocess.run([SHUNT, "doctor", "--json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    tests = [row for row in json.loads(done.stdout)["findings"] if row["subject"] == "self-test"]
    assert [row["finding"] for row in tests if row["level"] != "ok"] == []
    assert len(tests) >= 11
