"""Times one job in several live processes, which take turns at the same steps in ABBA order.

A host's pace drifts from minute to minute, and a GPU's clock follows its temperature. Turns give
every arm the same share of both.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from threading import Timer
from typing import Any

from arms import Worker
from suites import HOST_BOUND

WORKER = str(Path(__file__).with_name("turns_worker.py"))
# A job's peak is measured on its first steps. Later ones may be longer, and Shunt has its scratch.
PEAK_MARGIN, SCRATCH_BYTES = 1.06, 1 << 29


class Keep(Enum):
    """What a process may hold on the GPU while the others have their turns."""

    EVERYTHING, STATE, NOTHING = range(3)


class Process:
    """An arm's worker. An arm is "stock", "compiled" or a mode, and then any +NAME=VALUE."""

    def __init__(self, arm: str, patience: float, **variables: str) -> None:
        mode, *additions = arm.split("+")
        self.arm, self.compiled, self.patience = arm, mode == "compiled", patience
        variables |= dict(item.split("=", 1) for item in additions)
        self.worker = Worker(WORKER, "stock" if self.compiled else mode, **variables)

    def ask(self, request: str, **arguments: Any) -> dict[str, Any]:
        deadline = Timer(self.patience, self.worker.process.kill)
        deadline.start()
        try:
            return self.worker.ask(request=request, **arguments)
        except (SystemExit, BrokenPipeError):
            print(f"The {self.arm} arm died, or took over {self.patience} s to {request}")
            return {"failed": True}
        finally:
            deadline.cancel()

    def close(self) -> None:
        self.worker.close()


@dataclass
class Run:
    """One job in one process. Once a request has failed, later ones do nothing."""

    process: Process
    job: str
    failed: bool = False
    compile_seconds: float = 0
    warm_up_seconds: float = 0  # This is the first warm-up, which compiles whatever remains.
    times: list[float] = field(default_factory=list)
    waited: bool = False  # The GPU waited for the host.
    card: str = ""

    def ask(self, request: str, **arguments: Any) -> Any:
        answer = {"failed": True} if self.failed else self.process.ask(request, **arguments)
        self.failed = "failed" in answer
        return answer.get("result")

    def build(self) -> None:
        self.ask("build", job=self.job, compiled=self.process.compiled)

    def drop(self) -> None:
        self.ask("drop")

    def warm_up(self, release: bool) -> None:
        seconds = self.ask("warm_up", release=release) or 0
        self.warm_up_seconds = self.warm_up_seconds or seconds

    def compile_ahead(self, memory_share: float) -> None:
        self.build()
        self.compile_seconds = self.ask("compile_ahead", memory_share=memory_share) or 0
        self.drop()

    def take_turn(self, steps: int, keep: Keep) -> None:
        if keep is Keep.NOTHING:
            self.build()
            self.warm_up(release=False)
        lead_in = keep is not Keep.EVERYTHING or self.job not in HOST_BOUND
        release = keep is Keep.STATE
        turn = self.ask(
            "turn", first=len(self.times), steps=steps, lead_in=lead_in, release=release
        )
        if turn:
            self.times += turn["times"]
            self.waited |= turn["waited"]
            self.card = turn["card"]
        if keep is Keep.NOTHING:
            self.drop()


def side_by_side(action: Callable[[Run], object], runs: Iterable[Run], most: int = 64) -> None:
    with ThreadPoolExecutor(most) as pool:
        list(pool.map(action, runs))


def warm_up(runs: list[Run], spares: list[list[Run]]) -> Keep:
    """The first run warms up alone, to show how much memory the job takes. The others follow, as
    many at once as fit. Each crew of `spares` for which there is room is added to `runs`."""
    everyone = runs + [run for crew in spares for run in crew]
    side_by_side(Run.build, everyone)
    # A host-bound job has no step to lead in, so its first run must keep its cache as others do.
    runs[0].warm_up(release=runs[0].job not in HOST_BOUND)
    first, *others = (run.ask("memory") for run in everyone)
    if not first:
        return Keep.NOTHING
    room = first["free"] + sum(memory["held"] for memory in (first, *others) if memory)
    state, peak = first["held"] + SCRATCH_BYTES, first["peak"] * PEAK_MARGIN + SCRATCH_BYTES
    for crew in spares:
        if (len(runs) + len(crew)) * peak <= room:
            runs += crew
        else:
            side_by_side(Run.drop, crew)
    at_once = int((room - len(runs) * state) // (peak - state))
    if at_once >= len(runs):
        side_by_side(lambda run: run.warm_up(release=False), runs[1:])
        return Keep.EVERYTHING
    if at_once >= 1:
        side_by_side(lambda run: run.warm_up(release=True), runs[1:], at_once)
        return Keep.STATE
    side_by_side(Run.drop, runs)
    return Keep.NOTHING


def take_turns(runs: list[Run], spares: list[list[Run]], steps: int) -> list[Run]:
    """Returns the runs that took part. Turns are single steps if the host sets the pace, since its
    pace changes quickly. Otherwise each run has two."""
    runs = runs.copy()
    keep = warm_up(runs, spares)
    length = 1 if runs[0].job in HOST_BOUND and keep is Keep.EVERYTHING else -(-steps // 2)
    for number, first in enumerate(range(0, steps, length)):
        for run in reversed(runs) if number % 2 else runs:
            run.take_turn(min(length, steps - first), keep)
    side_by_side(Run.drop, runs)
    return runs


def profile(runs: list[Run]) -> list[dict[str, float]]:
    """Returns each run's ms in each kernel. These processes must time no steps afterwards."""
    side_by_side(Run.build, runs)
    kernels = []
    for run in runs:
        kernels.append(run.ask("kernels") or {})
        run.drop()
    return kernels
