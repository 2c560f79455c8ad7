"""Builds one of the nine jobs, and measures its steps. training.py runs this once for each arm."""

import gc
import time
from importlib import import_module
from itertools import pairwise
from statistics import median
from typing import Any

import jobs
import torch
from arms import serve
from timing import kernel_ms

WARM_UP_STEPS = 3
LEAST_BACKLOG = 0.1  # of a step, in a job that keeps the GPU busy
MODELS = ["gpt2", "bert", "t5", "llama"]


def step_times(step: jobs.Step, steps: int) -> tuple[list[float], bool]:
    """Each step's ms, and whether the GPU had caught up with the host by the end."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(steps + 1)]
    gc.disable()
    events[0].record()
    for event in events[1:]:
        step()
        event.record()
    queued = time.perf_counter()
    torch.cuda.synchronize()
    backlog_ms = (time.perf_counter() - queued) * 1000
    gc.enable()
    times = [start.elapsed_time(end) for start, end in pairwise(events)]
    return times, backlog_ms < LEAST_BACKLOG * median(times)


def measure(
    job: str,
    steps: int,
    profile: bool = False,
    deterministic: bool = False,
    warm_up: int = WARM_UP_STEPS,
    nudged: bool = False,
) -> dict[str, Any]:
    torch.use_deterministic_algorithms(deterministic)
    step = jobs.build(getattr(jobs, job), nudged=nudged)
    result: dict[str, Any] = {
        "card": torch.cuda.get_device_name(),
        "losses": torch.stack([step().detach() for _ in range(warm_up)]).tolist(),
    }
    if steps:
        times, result["host_bound"] = step_times(step, steps)
        result["ms"] = median(times)
    if profile:
        result["kernels"] = kernel_ms(step)
    del step
    gc.collect()
    torch.cuda.empty_cache()
    return result


def import_models() -> None:
    """These take longer to load than the jobs take to run, so every arm loads them at its start."""
    for module in "timm", "peft", *(f"transformers.models.{m}.modeling_{m}" for m in MODELS):
        import_module(module)


if __name__ == "__main__":
    import_models()
    serve(measure)
