"""Observes a job, times it with Shunt off and on, or profiles it. predictions.py starts this."""

import os
import time
import warnings
from collections import Counter
from itertools import count
from math import pi, sqrt
from operator import truediv
from pathlib import Path
from statistics import median, stdev
from typing import Any

import torch
import training_worker
from arms import CONTROL_SECONDS, serve, write_control

# Shunt's profile slows some of a job's early steps, so the comparison uses the steps after them.
EARLY_STEPS, COMPARED_STEPS, TURN_STEPS = 40, 8, 6
# Turns go on until the speed-up's standard error is this share of it, or the time is up.
WANTED_ERROR = 0.01


def step_ms(training: Any, steps: int, first: int = 1) -> list[float]:
    numbers = count(first)
    return training_worker.step_times(lambda: training.step(next(numbers)), steps)[0]


def change_mode(training: Any, mode: str) -> None:
    """The mode changes at the end of a step, and the host is slow in the first one after that."""
    write_control(Path(os.environ["SHUNT_CONTROL"]), mode)
    time.sleep(CONTROL_SECONDS)
    training.step(0)
    training.step(0)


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


def take_turns(training: Any, seconds: float) -> dict[str, Any]:
    """Both modes get the same steps, and each is the first to meet half of them."""
    times: dict[str, list[float]] = {"on": [], "off": []}
    deadline = time.monotonic() + seconds
    for turn in count():
        first, second = ("off", "on") if turn % 2 else ("on", "off")
        training.step(0)  # The host gets ahead in this step.
        times[first] += step_ms(training, TURN_STEPS, 1 + turn * TURN_STEPS)
        change_mode(training, second)
        times[second] += step_ms(training, TURN_STEPS, 1 + turn * TURN_STEPS)
        ratios = list(map(truediv, times["off"], times["on"]))
        error = sqrt(pi / 2 / len(ratios)) * stdev(ratios)  # This is the error of a median.
        is_enough = error <= WANTED_ERROR * median(ratios) or time.monotonic() > deadline
        if is_enough and turn % 2:
            break
    return times | {"speedup": median(ratios), "error": error, "card": torch.cuda.get_device_name()}


def answer(request: str, job: str = "", seconds: float = 0) -> Any:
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
        seen = profile(training) if request == "profile" else take_turns(training, seconds)
    del training
    training_worker.release_memory()
    return seen


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Warning: Profiler clears")
    training_worker.import_models()
    serve(answer)
