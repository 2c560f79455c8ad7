"""Ops as plain data: a function of random_calls.py and the views that it is given."""

import math
from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

BYTES = {
    **{"bool": 1, "uint8": 1, "float8_e4m3fn": 1, "int16": 2, "float16": 2, "bfloat16": 2},
    **{"int32": 4, "float32": 4, "int64": 8, "float64": 8, "complex64": 8, "complex128": 16},
}
FLOATS = ["float32", "float16", "bfloat16"]
MAX_SPAN_BYTES = 512 << 20  # of one view, its gaps included


class View(NamedTuple):
    """Strides and the offset from an aligned address are in elements."""

    dtype: str
    shape: Sequence[int]
    strides: Sequence[int]
    offset: int = 0

    @property
    def span_bytes(self) -> int:
        steps = zip(self.shape, self.strides, strict=True)
        return (self.offset + 1 + sum((n - 1) * stride for n, stride in steps)) * BYTES[self.dtype]

    def __str__(self) -> str:
        shape, strides = ("x".join(map(str, numbers)) for numbers in (self.shape, self.strides))
        return f"{self.dtype}[{shape}:{strides}+{self.offset}]"


class Op(NamedTuple):
    function: str
    inputs: Sequence[View]
    out: View | None  # None lets PyTorch allocate the result
    options: dict[str, Any]

    @property
    def views(self) -> list[View]:
        return [*self.inputs, self.out] if self.out else [*self.inputs]

    def __str__(self) -> str:
        named = ({"out": self.out} if self.out else {}) | self.options
        words = [*map(str, self.inputs), *(f"{name}={value}" for name, value in named.items())]
        return f"{self.function}({', '.join(words)})"


def dense(dtype: str, shape: Sequence[int], order: Sequence[int] = ()) -> View:
    """`order` lists the axes from the outermost in memory to the contiguous one."""
    order = list(order or range(len(shape)))
    inner = [order[order.index(axis) + 1 :] for axis in range(len(shape))]
    return View(dtype, shape, [math.prod(shape[axis] for axis in axes) for axes in inner])


def log_uniform(draw: Random, least: float, most: float) -> int:
    return round(math.exp(draw.uniform(math.log(least), math.log(most))))


def rounded(draw: Random, extent: float) -> int:
    """Half of all extents are round numbers, as a model's are."""
    multiple = draw.choice([1, 1, 1, 2, 8, 64])
    return max(round(extent / multiple) * multiple if extent > multiple else round(extent), 1)
