"""Keeps one job alive and runs its steps on request. turns.py starts this for each arm."""

import re
import time
import traceback
from collections import Counter
from contextlib import suppress
from itertools import count
from typing import Any

import torch
import training_worker
from arms import serve
from suites import NINE

WARM_UP_STEPS = 2
BLOCK = re.compile("(Block|Layer)$")


def compile_blocks(module: torch.nn.Module, is_static: bool) -> None:
    """Blocks that are alike share their code, so this is much quicker than compiling a model.
    Left to itself, PyTorch takes a vision model's stages for changing shapes, which is slow."""
    if BLOCK.search(type(module).__name__):
        module.compile(dynamic=False if is_static else None)
    elif not isinstance(module, torch._dynamo.OptimizedModule):
        for child in module.children():
            compile_blocks(child, is_static)


class Player:
    """Each public method is a request."""

    def __init__(self) -> None:
        self.training: Any = None

    def build(self, job: str, compiled: bool) -> None:
        self.training = training_worker.build(job)
        if compiled:
            compile_blocks(self.training.model, job in NINE)
        torch.cuda.reset_peak_memory_stats()

    def drop(self) -> None:
        self.training = None
        training_worker.release_memory()

    def warm_up(self, release: bool) -> float:
        """Returns the seconds that the job's first steps took."""
        began = time.perf_counter()
        for number in range(WARM_UP_STEPS):
            self.training.step(number).item()
        seconds = time.perf_counter() - began
        if release:
            torch.cuda.empty_cache()
        return seconds

    def compile_ahead(self, memory_share: float) -> float:
        """Jobs compile side by side, and their activations would not all fit. So a job gets only a
        share of the memory here. That takes it through its first blocks, which are all that most
        models need to have compiled, and whatever remains is compiled when the job runs alone."""
        torch._functorch.config.force_non_lazy_backward_lowering = True
        torch.cuda.set_per_process_memory_fraction(memory_share)
        began = time.perf_counter()
        with suppress(torch.OutOfMemoryError, torch._dynamo.exc.BackendCompilerFailed):
            self.warm_up(release=False)
        torch.cuda.set_per_process_memory_fraction(1.0)
        return time.perf_counter() - began

    def memory(self) -> dict[str, int]:
        return {
            "held": torch.cuda.memory_reserved(),
            "peak": torch.cuda.max_memory_reserved(),
            "free": torch.cuda.mem_get_info()[0],
        }

    def turn(self, first: int, steps: int, lead_in: bool, release: bool) -> dict[str, Any]:
        """An untimed step to lead in refills the allocator's cache, and lets the host get ahead."""
        if lead_in:
            self.training.step(0)
        numbers = count(WARM_UP_STEPS + first)
        times, waited = training_worker.step_times(lambda: self.training.step(next(numbers)), steps)
        if release:
            torch.cuda.empty_cache()
        return {"times": times, "waited": waited, "card": torch.cuda.get_device_name()}

    def kernels(self) -> dict[str, float]:
        """Returns each kernel's ms in a step. The process launches more slowly ever after."""
        self.training.step(0).item()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            self.training.step(1).item()
        nanoseconds: Counter[str] = Counter()
        for event in profile.profiler.kineto_results.events():
            on_gpu = event.device_type() == torch.autograd.DeviceType.CUDA
            if on_gpu and not event.is_user_annotation():
                nanoseconds[event.name()] += event.duration_ns()
        return {name: total / 1e6 for name, total in nanoseconds.items()}

    def answer(self, request: str, **arguments: Any) -> dict[str, Any]:
        """One job that fails, as some do under torch.compile, must not end the others."""
        try:
            return {"result": getattr(self, request)(**arguments)}
        except Exception:
            traceback.print_exc()
        self.drop()
        return {"failed": True}


if __name__ == "__main__":
    training_worker.import_models()
    serve(Player().answer)
