"""An arm is one way to run a process: "stock", or a value of SHUNT_MODE with Shunt preloaded."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

LIBRARY = Path(__file__).resolve().parent.parent / "build" / "libshunt.so"
CONTROL_SECONDS = 0.3  # Shunt reads its control file four times a second.


def environment(arm: str, **extra: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    preload = {} if arm == "stock" else {"LD_PRELOAD": str(LIBRARY), "SHUNT_MODE": arm}
    return inherited | preload | extra


def write_control(path: Path, text: str) -> None:
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").replace(path)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


class Worker:
    """A script that runs `serve` under one arm.

    Workers start side by side and then take turns on the GPU, so that the arms of a comparison
    are measured within moments of each other.
    """

    def __init__(self, script: str, arm: str, **extra: str) -> None:
        self.arm = arm
        self.process = subprocess.Popen(
            [sys.executable, script, "--serve"],
            env=environment(arm, **extra),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, **request: Any) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            sys.exit(f"the {self.arm} arm ended with status {self.process.wait()}")
        return json.loads(answer)

    def close(self) -> None:
        self.process.communicate()


def serve(handler: Callable[..., Any]) -> None:
    """Answer a Worker's requests. Whatever else is printed goes to standard error."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        print(json.dumps(handler(**json.loads(line))), file=answers, flush=True)
