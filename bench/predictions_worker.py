"""Observes a job, times it with Shunt off and on, or profiles it. predictions.py starts this."""

import os
import time
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import torch
import training_worker
from arms import CONTROL_SECONDS, serve, write_control

# Shunt's profile slows some of a job's early steps, so the comparison uses the steps after them.
EARLY_STEPS, COMPARED_STEPS, TURN_STEPS = 20, 8, 3


def step_ms(training: Any, steps: int) -> list[float]:
    """Every mode gets the same steps."""
    numbers = iter(range(1, steps + 1))
    return training_worker.step_times(lambda: training.step(next(numbers)), steps)[0]


def turn_ms(training: Any, mode: str) -> list[float]:
    """The mode changes at the end of a step, and the host is slow in the first one after that."""
    write_control(Path(os.environ["SHUNT_CONTROL"]), mode)
    time.sleep(CONTROL_SECONDS)
    training.step(0)
    training.step(0)
    return step_ms(training, TURN_STEPS)


def profile(training: Any) -> dict[str, Any]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        step_ms(training, COMPARED_STEPS)
    events = profiler.profiler.kineto_results.events()
    on_gpu = (e for e in events if e.device_type() == torch.autograd.DeviceType.CUDA)
    spans = sorted(
        (e.start_ns(), e.duration_ns(), e.name()) for e in on_gpu if not e.is_user_annotation()
    )
    kernels: Counter[str] = Counter()
    busy = end = 0
    for start, ns, name in spans:
        kernels[name] += ns
        busy += max(start + ns - max(start, end), 0)
        end = max(end, start + ns)
    return {
        "busy_ms": busy / COMPARED_STEPS / 1e6,
        "kernels": {k: ns / COMPARED_STEPS / 1e6 for k, ns in kernels.items()},
    }


def take_turns(training: Any, turns: int) -> dict[str, Any]:
    seen: dict[str, Any] = {"card": torch.cuda.get_device_name(), "off": [], "on": []}
    for mode in ["off", "on"] * turns:
        seen[mode] += turn_ms(training, mode)
    return seen


def answer(request: str, job: str = "", turns: int = 0) -> Any:
    if request == "ready":
        return None
    training = training_worker.build(job)
    for number in range(training_worker.WARM_UP_STEPS):
        training.step(number)
    if request == "observe":
        for number in range(EARLY_STEPS):
            training.step(1 + COMPARED_STEPS + number)
        seen = {"observe": step_ms(training, COMPARED_STEPS)}
    else:
        seen = profile(training) if request == "profile" else take_turns(training, turns)
    del training
    training_worker.release_memory()
    return seen


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Warning: Profiler clears")
    training_worker.import_models()
    serve(answer)
