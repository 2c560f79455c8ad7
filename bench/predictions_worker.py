"""Takes a job through three modes, or profiles it. predictions.py starts this."""

import os
import time
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import torch
import training_worker
from arms import CONTROL_SECONDS, serve, write_control

OBSERVED_STEPS, PROFILED_STEPS = 16, 4
TURN_STEPS = 2  # Shunt would profile a third.


def step_ms(training: Any, mode: str, steps: int) -> list[float]:
    """Every mode gets the same steps. The mode changes at the end of the one that leads in."""
    write_control(Path(os.environ["SHUNT_CONTROL"]), mode)
    time.sleep(CONTROL_SECONDS)
    numbers = iter(range(steps + 1))
    training.step(next(numbers))
    return training_worker.step_times(lambda: training.step(next(numbers)), steps)[0]


def profile(training: Any) -> dict[str, Any]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        for number in range(PROFILED_STEPS):
            training.step(1 + number)
        torch.cuda.synchronize()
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
        "busy_ms": busy / PROFILED_STEPS / 1e6,
        "kernels": {k: ns / PROFILED_STEPS / 1e6 for k, ns in kernels.items()},
    }


def measure(training: Any, turns: int) -> dict[str, Any]:
    seen: dict[str, Any] = {"card": torch.cuda.get_device_name(), "off": [], "on": []}
    for mode in ["off", "on"] * turns:
        seen[mode] += step_ms(training, mode, TURN_STEPS)
    return seen | {"observe": step_ms(training, "observe", OBSERVED_STEPS)}


def answer(request: str, job: str = "", turns: int = 0) -> Any:
    if request == "ready":
        return None
    training = training_worker.build(job)
    for number in range(training_worker.WARM_UP_STEPS):
        training.step(number)
    seen = profile(training) if request == "profile" else measure(training, turns)
    del training
    training_worker.release_memory()
    return seen


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Warning: Profiler clears")
    training_worker.import_models()
    serve(answer)
