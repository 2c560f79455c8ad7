"""Times steps over the parameters of a model. foreach.py runs this for each arm."""

import math
import time
from collections.abc import Callable
from typing import Any

import torch
from arms import serve
from timing import copy_us

Shape = tuple[int, ...]
Step = Callable[[], object]

WARM_STEPS = 8
CYCLES_PER_MS = 2_000_000
LONGEST_COPY_BYTES = 1 << 29


def with_biases(*weights: Shape) -> list[Shape]:
    return [shape for weight in weights for shape in (weight, weight[:1])]


def resnet_block(width: int) -> list[Shape]:
    convolutions = [(width, 4 * width), (width, width, 3, 3), (4 * width, width)]
    return [shape for weight in convolutions for shape in (weight, weight[:1], weight[:1])]


GPT2_BLOCK = with_biases((768,), (2304, 768), (768, 768), (768,), (3072, 768), (768, 3072))
LLAMA_MATRICES: list[Shape] = [*[(2048, 2048), (512, 2048)] * 2, *[(8192, 2048)] * 3]
RESNET_WIDTHS = [64] * 3 + [128] * 4 + [256] * 6 + [512] * 3
MODELS: dict[str, list[Shape]] = {
    "gpt2": [(50257, 768), (1024, 768), *GPT2_BLOCK * 12, *with_biases((768,))],
    "llama": [(32000, 2048), *[*LLAMA_MATRICES, (2048,), (2048,)] * 8],
    "resnet": [s for width in RESNET_WIDTHS for s in resnet_block(width)] + [(1000, 2048)],
    "lora": [(16, side) for matrix in LLAMA_MATRICES * 24 for side in matrix],
}
# A fused step reads or writes each parameter's bytes so many times.
PASSES = {"AdamW": 7, "AMSGrad": 9, "SGD": 5, "average": 3, "scale": 2, "scale, AdamW, average": 10}


def make_steps(work: str, parameters: list[torch.Tensor], fused: bool) -> list[Step]:
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    how: dict[str, Any] = {"fused": True} if fused else {}
    steps: list[Step] = []
    if "scale" in work:
        factor = torch.ones_like(parameters[0].view(-1)[0])
        steps.append(lambda: torch._foreach_mul_(gradients, factor))
    if "AdamW" in work or "AMSGrad" in work:
        amsgrad = "AMSGrad" in work
        steps.append(torch.optim.AdamW(parameters, eps=1e-4, amsgrad=amsgrad, **how).step)
    if "SGD" in work:
        steps.append(torch.optim.SGD(parameters, 1e-3, 0.9, weight_decay=1e-4, **how).step)
    if "average" in work:
        averages = [torch.randn_like(parameter) for parameter in parameters]
        steps.append(lambda: torch._foreach_mul_(averages, 0.999))
        steps.append(lambda: torch._foreach_add_(averages, parameters, alpha=0.001))
    return steps


def time_steps(steps: list[Step]) -> dict[str, float]:
    torch.cuda.synchronize()
    began = time.perf_counter()
    for step in steps:
        step()
    returned = time.perf_counter()
    torch.cuda.synchronize()
    times = {"host": (returned - began) * 1000, "idle": (time.perf_counter() - began) * 1000}
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(int((2 * min(times["host"], 20) + 1) * CYCLES_PER_MS))
    start.record()
    for step in steps:
        step()
    end.record()
    end.synchronize()
    return times | {"device": start.elapsed_time(end)}


class Bench:
    def __init__(self) -> None:
        self.work = ""
        self.parameters: list[torch.Tensor] = []
        self.steps: dict[bool, list[Step]] = {}

    def prepare(self, work: str, model: str, type_name: str) -> dict[str, float]:
        self.work, self.steps = work, {}
        dtype = getattr(torch, type_name)
        self.parameters = [torch.randn(s, dtype=dtype, device="cuda") for s in MODELS[model]]
        for parameter in self.parameters:
            parameter.grad = torch.randn_like(parameter) / 16
        moved = PASSES[work] * dtype.itemsize * sum(map(math.prod, MODELS[model]))
        copied = min(moved, LONGEST_COPY_BYTES)
        return {
            "tensors": len(self.parameters),
            "limit": copy_us(copied) * moved / copied / 1000,
            "can_fuse": work not in ("scale", "average"),
        }

    def answer(self, prepare: list[str] | None = None, fused: bool | None = None) -> Any:
        if prepare:
            return self.prepare(*prepare)
        if fused is None:
            return torch.cuda.get_device_name()
        if fused not in self.steps:
            self.steps[fused] = make_steps(self.work, self.parameters, fused)
            for _ in range(WARM_STEPS):
                for step in self.steps[fused]:
                    step()
                torch.cuda.synchronize()
        # This process has slept during the other arms' turns, so its first step finds cold caches.
        time_steps(self.steps[fused])
        return time_steps(self.steps[fused])


if __name__ == "__main__":
    serve(Bench().answer)
