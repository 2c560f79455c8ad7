"""Step times of the nine jobs under stock PyTorch and under Shunt."""

import argparse
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from operator import itemgetter
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from arms import Worker

JOBS = ["gpt2", "bert", "t5", "llama", "llama_lora", "vit", "swin", "convnext", "mixer"]
MOST_ROUNDS = 2
WORKER = str(Path(__file__).with_name("training_worker.py"))


def print_row(job: str, times: list[float], marks: Sequence[bool] = ()) -> None:
    cells = (
        f"{ms:10.1f} {times[0] / ms:5.3f}x{'*' if mark else ' '}"
        for ms, mark in zip_longest(times, marks)
    )
    print(f"{job:12}" + "".join(cells), flush=True)


def time_job(job: str, steps: int, workers: list[Worker]) -> list[Any]:
    """A busy host only ever adds time, so where it set the pace each arm keeps its best round."""
    rounds: list[list[Any]] = []
    while not rounds or (len(rounds) < MOST_ROUNDS and any(r["host_bound"] for r in rounds[-1])):
        rounds.append([worker.ask(job=job, steps=steps) for worker in workers])
    return [min(arm, key=itemgetter("ms")) for arm in zip(*rounds, strict=True)]


def print_kernels(job: str, rows: int, workers: list[Worker]) -> None:
    profiles = [worker.ask(job=job, steps=0, profile=True)["kernels"] for worker in workers]
    totals = [sum(kernels.values()) for kernels in profiles]
    print_row(job, totals)
    for name, ms in Counter(profiles[-1]).most_common(rows):
        print(f"    {ms:7.2f}{ms / totals[-1]:7.1%} {name.replace('at::native::', '')[:200]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--arms", nargs="+", default=["stock", "exact", "on"])
    parser.add_argument("--steps", type=int, default=8, help="timed steps, after the warm-up")
    parser.add_argument(
        "--profile", type=int, default=0, metavar="N", help="list the last arm's N top kernels"
    )
    parser.add_argument("--here", action="store_true", help="in this process, as a plain job")
    options = parser.parse_args()
    if options.here:
        from training_worker import measure

        for job in options.jobs:
            print(f"{job}: {measure(job, options.steps)['ms']:.1f} ms a step")
        return

    workers = [Worker(WORKER, arm) for arm in options.arms]
    print(f"Median step in ms, and speed-up over {options.arms[0]}; *: the GPU waited for the host")
    print(f"{'':11}" + "".join(f"{arm:>18}" for arm in options.arms))
    speedups = []
    profiled = []
    for job in options.jobs:
        results = time_job(job, options.steps, workers)
        marks = [result["host_bound"] for result in results]
        print_row(job, [result["ms"] for result in results], marks)
        speedups.append([results[0]["ms"] / result["ms"] for result in results])
        profiled += [job] if any(marks) or options.profile else []
    means = (geometric_mean(arm) for arm in zip(*speedups, strict=True))
    print(f"{'geomean':11}" + "".join(f"{mean:17.3f}x" for mean in means))
    print(f"on {results[0]['card']}", flush=True)
    for job in profiled:
        if job == profiled[0]:
            print("Time in kernels for one step, in ms")
        print_kernels(job, options.profile, workers)
    for worker in workers:
        worker.close()


if __name__ == "__main__":
    main()
