"""Batch and group norms under stock and under Shunt, beside a copy of the passes that they need.

The shapes are the layers of the field suite's cnn_ddp and unet. The smallest come first, as in a
backward pass, because the largest is forwarded until a smaller one has passed probation.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean
from typing import Any

import torch
from arms import Worker, serve
from timing import copy_us, device_us, sets_for

GROUPS, EPSILON = 32, 1e-5
RESNET = [(256, 64, 112, 112), *((256, 64 << i, 56 >> i, 56 >> i) for i in range(4))]
UNET = [(64, 128, 64, 64), (64, 384, 64, 64), (64, 256, 32, 32), (64, 512, 16, 16)]
aten = torch.ops.aten


@dataclass
class Case:
    function: str
    is_backward: bool
    shape: tuple[int, int, int, int]
    dtype: torch.dtype
    layout: torch.memory_format = torch.contiguous_format

    @property
    def bytes_moved(self) -> int:
        """Each direction reads its inputs twice, and writes one tensor."""
        return (5 if self.is_backward else 3) * math.prod(self.shape) * self.dtype.itemsize

    def prepare(self, device: str) -> Callable[[], object]:
        images, channels, height, width = self.shape
        x, gradient = (
            torch.randn(self.shape, dtype=self.dtype, device=device).to(memory_format=self.layout)
            for _ in range(2)
        )
        weight, bias, *running = torch.rand(4, channels, device=device)
        wanted = [True] * 3
        if self.function == "group":
            sizes = images, channels, height * width, GROUPS
            forward = partial(aten.native_group_norm, x, weight, bias, *sizes, EPSILON)
            operands = gradient, x, *forward()[1:], weight, *sizes, wanted
            backward = partial(aten.native_group_norm_backward, *operands)
        else:
            forward = partial(aten.native_batch_norm, x, weight, bias, *running, True, 0.1, EPSILON)
            operands = gradient, x, weight, *running, *forward()[1:], True, EPSILON, wanted
            backward = partial(aten.native_batch_norm_backward, *operands)
        return backward if self.is_backward else forward

    def __str__(self) -> str:
        direction = "backward" if self.is_backward else "forward"
        layout = "last" if self.layout == torch.channels_last else "first"
        return f"{self.function} {direction} {'x'.join(map(str, self.shape))} channels {layout}"


CASES = [
    *(
        Case("batch", is_backward, shape, torch.bfloat16, layout)
        for layout in (torch.contiguous_format, torch.channels_last)
        for shape in reversed(RESNET)
        for is_backward in (False, True)
    ),
    *(Case("group", back, shape, torch.float32) for shape in UNET for back in (False, True)),
]


def measure(index: int, with_copy: bool) -> Any:
    case = CASES[index]
    us = device_us([case.prepare("cuda") for _ in range(sets_for(case.bytes_moved))])
    torch.cuda.empty_cache()
    return {"us": us, "copy_us": copy_us(case.bytes_moved) if with_copy else 0}


def main() -> None:
    stock, shunt = Worker(__file__, "stock"), Worker(__file__, "on")
    print(f"Device time, and speed as a share of the copy's: {torch.cuda.get_device_name()}")
    print(f"{'':48}{'copy us':>9}{'stock us':>15}{'Shunt us':>15}")
    shares = []
    for index, case in enumerate(CASES):
        before = stock.ask(index=index, with_copy=True)
        limit, after = before["copy_us"], shunt.ask(index=index, with_copy=False)["us"]
        cells = "".join(f"{us:10.1f}{limit / us:5.0%}" for us in (before["us"], after))
        print(f"{case!s:48}{limit:9.1f}{cells}", flush=True)
        shares.append(limit / after)
    print(f"Shunt: {geometric_mean(shares):.0%} in the geometric mean, {min(shares):.0%} at worst")
    stock.close()
    shunt.close()


if __name__ == "__main__":
    serve(measure) if sys.argv[1:] == ["--serve"] else main()
