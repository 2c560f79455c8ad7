"""Jobs whose shapes change at every step, beside stock: what planning and launching cost the host.

A host's pace differs from process to process and from minute to minute, so several processes of
each arm stay alive and take turns at the same steps.
"""

import argparse
import random
from itertools import cycle
from pathlib import Path
from statistics import median

from arms import Worker

WORKER = str(Path(__file__).with_name("changing_shapes_worker.py"))
# A job, the range of its changing size, its steps in a pass, and its steps in a turn.
JOBS = [
    ("linear", range(500, 16001), 400, 50),
    ("llama", range(64, 1025), 32, 4),
    ("gpt2", range(64, 1025), 24, 4),
]
# The last arm shows whether chains repay their planning.
ARMS = {"stock": ("stock", {}), "on": ("on", {}), "unfused": ("on", {"SHUNT_DISABLE": "fuse"})}


def one_pass(workers: list[Worker], job: str, sizes: list[int], turn: int) -> list[float]:
    """Each worker's mean step in ms. The order of the workers is reversed at every turn."""
    totals = dict.fromkeys(workers, 0.0)
    for index, start in enumerate(range(0, len(sizes), turn)):
        for worker in workers[:: -1 if index % 2 else 1]:
            totals[worker] += worker.ask(job=job, sizes=sizes[start : start + turn])
    return [total / len(sizes) for total in totals.values()]


def print_row(name: str, times: list[float]) -> None:
    arms: dict[str, list[float]] = {}
    for arm, ms in zip(cycle(ARMS), times):
        arms.setdefault(arm, []).append(ms)
    stock = median(arms["stock"])
    cells = (
        f"{arm} {median(ms):.3f} ({min(ms):.3f} to {max(ms):.3f}) {stock / median(ms):.2f}x"
        for arm, ms in arms.items()
    )
    print(f"{name:22}" + "   ".join(cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=2, help="of each arm")
    parser.add_argument("--batch", type=int, default=8, help="GPT-2's; 4 waits for the host")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    workers = [
        Worker(WORKER, mode, GPT2_BATCH=str(options.batch), **variables)
        for mode, variables in [*ARMS.values()] * options.processes
    ]
    print(f"Mean step in ms on {workers[0].ask()}, from seed {options.seed}")
    for job, span, steps, turn in JOBS:
        first, *sizes = random.Random(options.seed).sample(span, 1 + 2 * steps)
        print_row(f"{job}, start-up step", one_pass(workers, job, [first], 1))
        # Only the first pass has the kernels' trials and loads.
        passes = {
            "first pass": sizes[:steps],
            "new shapes": sizes[steps:],
            "seen shapes": sizes[steps:],
        }
        for name, own in passes.items():
            print_row(f"{job}, {name}", one_pass(workers, job, own, turn))
    for worker in workers:
        worker.close()


if __name__ == "__main__":
    main()
