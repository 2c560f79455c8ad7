"""Runs steps under bench/host/stopwatch.c, and reads it. host_cost.py starts this for each arm."""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import torch
import training_worker
from arms import serve

KINDS = ["launch", "gemm", "lt_matmul", "lt_heuristic"]
WARM_UP_STEPS = 3
LOOP_LAUNCHES = 200  # The driver's queue holds them all, so none waits for the GPU.


def loop(threads: int) -> Callable[[int], object]:
    def launch(x: torch.Tensor) -> None:
        for _ in range(LOOP_LAUNCHES):
            x.neg_()

    pool, tensors = ThreadPoolExecutor(threads), torch.ones(threads, 1024, device="cuda")
    return lambda _: list(pool.map(launch, tensors))


LOOPS = {"loop": partial(loop, 1), "loop_in_4_threads": partial(loop, 4)}


@cache
def warmed_up(job: str) -> Callable[[int], object]:
    step = LOOPS[job]() if job in LOOPS else training_worker.build(job).step
    for number in range(WARM_UP_STEPS):
        step(number)
    return step


def measure(job: str, skip_cublas_hooks: bool = False) -> dict[str, tuple[int, float]]:
    """Returns the calls of each kind in one step, and their mean microseconds."""
    step, process = warmed_up(job), ctypes.CDLL(None)
    totals = (ctypes.c_int64 * 2 * len(KINDS)).in_dll(process, "stopwatch_totals")
    ctypes.c_bool.in_dll(process, "stopwatch_skips_cublas_hooks").value = skip_cublas_hooks
    torch.cuda.synchronize()
    ctypes.memset(totals, 0, ctypes.sizeof(totals))
    step(0)
    torch.cuda.synchronize()
    rows = zip(KINDS, totals, strict=True)
    return {kind: (calls, ns / calls / 1000) for kind, (calls, ns) in rows if calls}


if __name__ == "__main__":
    training_worker.import_models()
    serve(measure)
