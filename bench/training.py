"""Step times of the nine jobs under stock PyTorch and under Shunt."""

import argparse
import gc
import sys
from collections import Counter
from itertools import pairwise
from statistics import geometric_mean, median
from typing import Any

import jobs
import torch
from arms import Worker, serve

JOBS = {job.__name__: job for job in jobs.JOBS}
WARM_UP_STEPS = 3


def step_times(step: jobs.Step, steps: int) -> list[float]:
    events = [torch.cuda.Event(enable_timing=True) for _ in range(steps + 1)]
    gc.disable()
    events[0].record()
    for event in events[1:]:
        step()
        event.record()
    torch.cuda.synchronize()
    gc.enable()
    return [start.elapsed_time(end) for start, end in pairwise(events)]


def kernel_times(step: jobs.Step) -> dict[str, float]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        step()
        torch.cuda.synchronize()
    return {row.key: row.device_time_total / 1000 for row in profile.key_averages()}


def measure(
    job: str, steps: int, profile: bool = False, deterministic: bool = False
) -> dict[str, Any]:
    torch.use_deterministic_algorithms(deterministic)
    step = jobs.build(JOBS[job])
    result: dict[str, Any] = {"losses": [step().item() for _ in range(WARM_UP_STEPS)]}
    if steps:
        result["ms"] = median(step_times(step, steps))
    if profile:
        result["kernels"] = kernel_times(step)
    del step
    gc.collect()
    torch.cuda.empty_cache()
    return result


def print_profile(arm: str, kernels: dict[str, float], rows: int) -> None:
    print(f"    {arm}: {sum(kernels.values()):.1f} ms in kernels")
    for name, ms in Counter(kernels).most_common(rows):
        print(f"    {ms:7.2f} {name.replace('at::native::', '')[:200]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--arms", nargs="+", default=["stock", "exact", "on"])
    parser.add_argument("--steps", type=int, default=8, help="timed steps, after the warm-up")
    parser.add_argument("--profile", type=int, default=0, metavar="N", help="list N top kernels")
    parser.add_argument("--here", action="store_true", help="in this process, as a plain job")
    options = parser.parse_args()
    if options.here:
        for job in options.jobs:
            print(f"{job}: {measure(job, options.steps)['ms']:.1f} ms a step")
        return

    workers = [Worker(__file__, arm) for arm in options.arms]
    print(f"Median step in ms, and speed-up over {options.arms[0]}: {torch.cuda.get_device_name()}")
    print(f"{'':12}" + "".join(f"{arm:>17}" for arm in options.arms))
    speedups = []
    for job in options.jobs:
        results = [w.ask(job=job, steps=options.steps, profile=options.profile) for w in workers]
        speedups.append([results[0]["ms"] / result["ms"] for result in results])
        cells = (f"{r['ms']:10.1f} {s:5.3f}x" for r, s in zip(results, speedups[-1], strict=True))
        print(f"{job:12}" + "".join(cells), flush=True)
        for arm, result in zip(options.arms, results, strict=True):
            if options.profile:
                print_profile(arm, result["kernels"], options.profile)
    means = (geometric_mean(arm) for arm in zip(*speedups, strict=True))
    print(f"{'geomean':12}" + "".join(f"{mean:16.3f}x" for mean in means))
    for worker in workers:
        worker.close()


if __name__ == "__main__":
    serve(measure) if sys.argv[1:] == ["--serve"] else main()
