"""Builds one of the nine jobs, and measures its steps. training.py runs this once for each arm."""

import gc
from importlib import import_module
from itertools import pairwise
from statistics import median
from typing import Any

import jobs
import torch
from arms import serve

WARM_UP_STEPS = 3
MODELS = ["gpt2", "bert", "t5", "llama"]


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
    job: str,
    steps: int,
    profile: bool = False,
    deterministic: bool = False,
    warm_up: int = WARM_UP_STEPS,
) -> dict[str, Any]:
    torch.use_deterministic_algorithms(deterministic)
    step = jobs.build(getattr(jobs, job))
    result: dict[str, Any] = {
        "card": torch.cuda.get_device_name(),
        "losses": torch.stack([step().detach() for _ in range(warm_up)]).tolist(),
    }
    if steps:
        result["ms"] = median(step_times(step, steps))
    if profile:
        result["kernels"] = kernel_times(step)
    del step
    gc.collect()
    torch.cuda.empty_cache()
    return result


if __name__ == "__main__":
    # These take longer to load than the jobs take to run, so every arm loads them now, at once.
    for module in "timm", "peft", *(f"transformers.models.{m}.modeling_{m}" for m in MODELS):
        import_module(module)
    serve(measure)
