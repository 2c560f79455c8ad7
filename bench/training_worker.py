"""Builds a job of either suite, runs its steps and drops it. turns_worker.py keeps one alive."""

import gc
import time
from collections.abc import Callable
from importlib import import_module
from itertools import count, pairwise
from statistics import median
from typing import Any

import jobs
import torch
from arms import serve
from suites import NINE

WARM_UP_STEPS = 3
LEAST_BACKLOG = 0.1  # of a step, in a job that keeps the GPU busy
MODELS = ["gpt2", "bert", "t5", "llama", "qwen2", "qwen3", "qwen3_moe"]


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


def build(job: str) -> jobs.Training:
    torch.backends.cuda.enable_cudnn_sdp(True)  # An earlier job may have turned it off.
    if job in NINE:
        return jobs.prepare(getattr(jobs, job))
    torch.manual_seed(0)
    return getattr(import_module("field_jobs"), job)()


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def measure(
    job: str,
    steps: int,
    deterministic: bool = False,
    warm_up: int = WARM_UP_STEPS,
    nudge: int = 0,
) -> dict[str, Any]:
    torch.use_deterministic_algorithms(deterministic)
    training, numbers = build(job), count()
    if nudge:
        jobs.nudge_weights(training.model, nudge)

    def step(run: Callable[[int], torch.Tensor] = training.step) -> torch.Tensor:
        return run(next(numbers))

    result: dict[str, Any] = {
        "card": torch.cuda.get_device_name(),
        "losses": torch.stack([step().detach() for _ in range(warm_up)]).tolist(),
    }
    if steps:
        times, result["host_bound"] = step_times(step, steps)
        result["ms"] = median(times)
    del training, step
    release_memory()
    return result


def import_models() -> None:
    """These take longer to load than the jobs take to run, so every arm loads them at its start."""
    models = (f"transformers.models.{name}.modeling_{name}" for name in MODELS)
    for module in "timm", "peft", "torch.distributed.fsdp", *models:
        import_module(module)
    gc.freeze()  # Later collections then pass over the millions of objects that imports made.


if __name__ == "__main__":
    import_models()
    serve(measure)
