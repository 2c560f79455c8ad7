"""Times single matmuls. matmul.py runs this once for each arm."""

import math
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from arms import serve

POOL_ELEMENTS = 1 << 30
HEAD_START_CYCLES = 1_000_000
Call = Callable[[], object]


@cache
def pool(which: str) -> torch.Tensor:
    return torch.randn(POOL_ELEMENTS, device="cuda", dtype=torch.bfloat16)


def operand(which: str, turn: int, *shape: int) -> torch.Tensor:
    """Each turn lies elsewhere in the pool, so that it is not in L2."""
    size = math.prod(shape)
    step = -(-size // 512) * 512
    return pool(which)[turn % (POOL_ELEMENTS // step) * step :][:size].view(shape)


def linear(turn: int, product: str, tokens: int, inputs: int, outputs: int) -> Call:
    x = operand("x", turn, tokens, inputs)
    weight = operand("weight", turn, outputs, inputs)
    y = operand("y", turn, tokens, outputs)
    result = partial(operand, "result", turn)
    if product == "forward":
        return partial(torch.mm, x, weight.T, out=result(*y.shape))
    if product == "input gradient":
        return partial(torch.mm, y, weight, out=result(*x.shape))
    return partial(torch.mm, y.T, x, out=result(*weight.shape))


def batched(turn: int, batch_first: bool, batch: int, m: int, k: int, n: int) -> Call:
    x = operand("x", turn, *((m, batch, k) if batch_first else (batch, m, k)))
    weight = operand("weight", turn, k, n).expand(batch, k, n)
    out = operand("result", turn, batch, m, n)
    return partial(torch.bmm, x.transpose(0, 1) if batch_first else x, weight, out=out)


def copy(turn: int, elements: int) -> Call:
    return partial(operand("result", turn, elements).copy_, operand("y", turn, elements))


def device_us(kind: str, arguments: list[Any], turns: int) -> float:
    """Microseconds a call. The GPU is held back until the host has queued them all."""
    make: Any = {"linear": linear, "batched": batched, "copy": copy}[kind]
    calls = [make(turn, *arguments) for turn in range(turns + 1)]
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    calls[-1]()
    torch.cuda._sleep(HEAD_START_CYCLES)
    calls[-1]()
    start.record()
    for call in calls[:-1]:
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end) * 1000 / turns)


def describe() -> dict[str, str]:
    loaded = Path("/proc/self/maps").read_text().split()
    cublas = next(path for path in loaded if "libcublasLt.so" in path)
    return {"card": torch.cuda.get_device_name(), "cublas": cublas}


if __name__ == "__main__":
    serve(lambda **request: device_us(**request) if request else describe())
