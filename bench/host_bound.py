"""What Shunt costs a job that waits for its host, where the queue can take nothing off its thread:
on one core, under a CPU quota, and in mode observe.

Two processes of one arm can differ by several percent for as long as they live, so each arm has
many, and the job is small. Under a quota that binds, a step takes its CPU time over the quota.
"""

import argparse
import math
import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median, stdev

from arms import Worker

WORKER = str(Path(__file__).with_name("host_bound_worker.py"))
# Shunt chooses SHUNT_SPARE_CORE=off by itself on one core and under a quota of less than two.
ARMS = {
    "stock": ("stock", {}),
    "on": ("on", {"SHUNT_SPARE_CORE": "off"}),
    "observe": ("observe", {}),
}
# A row has its arm, whether it is pinned, and which time counts.
ROWS = {
    "One core": ("on", True, "wall"),
    "A quota, by the clock": ("on", False, "wall"),
    "A quota, by CPU time": ("on", False, "cpu"),
    "observe": ("observe", False, "wall"),
}

Steps = dict[tuple[Worker, bool], list[dict[str, float]]]


def take_turns(workers: dict[str, list[Worker]], rounds: int) -> Steps:
    places = {(name, is_pinned) for arm, is_pinned, _ in ROWS.values() for name in ("stock", arm)}
    turns = [(worker, is_pinned) for arm, is_pinned in sorted(places) for worker in workers[arm]]
    steps: Steps = defaultdict(list)
    for number in range(rounds):
        random.Random(number).shuffle(turns)
        for worker, is_pinned in turns:
            steps[worker, is_pinned].append(worker.ask(is_pinned=is_pinned))
    return steps


def summary(steps: Steps, workers: list[Worker], is_pinned: bool, time: str) -> tuple[float, float]:
    """The mean of the processes' median steps, and its relative standard error."""
    medians = [median(step[time] for step in steps[worker, is_pinned]) for worker in workers]
    return mean(medians), stdev(medians) / mean(medians) / math.sqrt(len(medians))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=6, help="of each arm, at least 2")
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    if options.processes < 2 or options.rounds < 1:
        parser.error("an error bar needs at least 2 processes and 1 round")
    workers = {
        name: [Worker(WORKER, mode, **variables) for _ in range(options.processes)]
        for name, (mode, variables) in ARMS.items()
    }
    everyone = [worker for arm in workers.values() for worker in arm]
    cards = [worker.ask(request="ready") for worker in everyone]
    print(f"A step in ms on {cards[0]}: stock, Shunt, and the speed-up with its standard error")
    steps = take_turns(workers, options.rounds)
    for title, (arm, is_pinned, time) in ROWS.items():
        (stock, shunt), errors = zip(
            *(summary(steps, workers[name], is_pinned, time) for name in ("stock", arm)),
            strict=True,
        )
        speedup = stock / shunt
        error = speedup * math.hypot(*errors)
        print(f"{title:24}{stock:8.2f}{shunt:8.2f}{speedup:8.3f}x +- {error:.3f}")
    with ThreadPoolExecutor(len(everyone)) as pool:
        list(pool.map(Worker.close, everyone))


if __name__ == "__main__":
    main()
