"""Steps of lora_small with a third of its layers. host_bound.py runs several for each arm."""

import gc
import os
import time
from contextlib import suppress
from typing import Any

import field_jobs
import torch
from arms import serve

WARM_UP_STEPS = 6
CORES = os.sched_getaffinity(0)


def move_to(cores: set[int]) -> None:
    for thread in os.listdir("/proc/self/task"):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores)


def main() -> None:
    training = field_jobs.lora_small(layers=8, vocabulary=4096)
    for number in range(WARM_UP_STEPS):
        training.step(number).item()
    gc.disable()

    def answer(request: str = "turn", is_pinned: bool = False) -> Any:
        if request == "ready":
            return torch.cuda.get_device_name()
        move_to({max(CORES)} if is_pinned else CORES)
        wall, cpu = time.perf_counter(), time.process_time()
        training.step(0).item()
        return {
            "wall": 1000 * (time.perf_counter() - wall),
            "cpu": 1000 * (time.process_time() - cpu),
        }

    serve(answer)


if __name__ == "__main__":
    main()
