"""Jobs whose shapes change at every step, beside stock: what planning and launching cost the host.

A host's pace differs from process to process and from minute to minute, so several processes of
each arm stay alive and take turns at the same steps.
"""

import argparse
import random
import tempfile
import time
from math import sqrt
from pathlib import Path
from statistics import mean, median, stdev

from arms import CONTROL_SECONDS, Worker, write_control

WORKER = str(Path(__file__).with_name("changing_shapes_worker.py"))
# A job, the range of its changing size, its steps in a pass, and its steps in a turn.
JOBS = [
    ("linear", range(500, 16001), 400, 50),
    ("gpt2", range(64, 1025), 24, 4),
    ("llama", range(64, 1025), 24, 4),
]
WITH_CHAINS = {"gpt2", "llama"}
CROSSOVER_TURNS = 12


def in_turns(sizes: list[int], turn: int) -> list[list[int]]:
    return [sizes[start : start + turn] for start in range(0, len(sizes), turn)]


def one_pass(workers: list[Worker], job: str, turns: list[list[int]]) -> dict[Worker, float]:
    """Each worker's mean step in ms. The order of the workers is reversed at every turn."""
    totals = dict.fromkeys(workers, 0.0)
    for index, sizes in enumerate(turns):
        for worker in workers[:: -1 if index % 2 else 1]:
            totals[worker] += worker.ask(job=job, sizes=sizes)
    return {worker: total / sum(map(len, turns)) for worker, total in totals.items()}


def print_row(name: str, times: dict[Worker, float]) -> None:
    stock, on = ([ms for w, ms in times.items() if w.arm == arm] for arm in ("stock", "on"))
    cells = (f"{median(ms):.3f} ({min(ms):.3f} to {max(ms):.3f})" for ms in (stock, on))
    print(f"{name:22}", *cells, f"{median(stock) / median(on):.2f}x", sep="   ", flush=True)


def crossover(controls: dict[Worker, Path], job: str, turns: list[list[int]], seen: int) -> None:
    """Shows whether chains repay their planning. Half the processes fuse in a turn and the others
    in the next, so that neither a process's pace nor a turn's sizes favour one side."""
    ratios = []
    for index, sizes in enumerate(turns):
        fuses = {worker: (index + place) % 2 == 0 for place, worker in enumerate(controls)}
        for worker, path in controls.items():
            write_control(path, "default" if fuses[worker] else "disable=fuse")
        time.sleep(CONTROL_SECONDS)
        ms = {True: 0.0, False: 0.0}
        for worker in controls:
            worker.ask(job=job, sizes=[seen])  # The change takes effect at the end of a step.
            ms[fuses[worker]] += worker.ask(job=job, sizes=sizes)
        ratios.append(ms[False] / ms[True])
    for path in controls.values():
        write_control(path, "default")
    pairs = [sqrt(first * second) for first, second in zip(ratios[::2], ratios[1::2], strict=True)]
    error = stdev(pairs) / sqrt(len(pairs))
    print(f"{job}, new shapes: fusing gains {mean(pairs):.3f}x +- {error:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=1, help="of processes in each arm")
    parser.add_argument("--batch", type=int, default=8, help="GPT-2's; 4 waits for the host")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    batch = str(options.batch)
    with tempfile.TemporaryDirectory() as folder:
        workers, controls = [], {}
        for number in range(2 * options.pairs):
            path = Path(folder, str(number))
            write_control(path, "default")
            workers.append(Worker(WORKER, "stock", GPT2_BATCH=batch))
            workers.append(Worker(WORKER, "on", GPT2_BATCH=batch, SHUNT_CONTROL=str(path)))
            controls[workers[-1]] = path
        (card,) = {worker.ask() for worker in workers}
        print(f"Mean step in ms of stock and on, on {card}, from seed {options.seed}")
        unseen = {}
        for job, span, steps, turn in JOBS:
            count = 1 + steps + CROSSOVER_TURNS * turn
            first, *sizes = random.Random(options.seed).sample(span, count)
            print_row(f"{job}, start-up step", one_pass(workers, job, [[first]]))
            for name in "first pass", "seen shapes":
                print_row(f"{job}, {name}", one_pass(workers, job, in_turns(sizes[:steps], turn)))
            unseen[job] = in_turns(sizes[steps:], turn), first
        for job in sorted(WITH_CHAINS):
            crossover(controls, job, *unseen[job])
        for worker in workers:
            worker.close()


if __name__ == "__main__":
    main()
