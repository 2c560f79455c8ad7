"""Permutes and strided elementwise ops: stock, Shunt and a device copy of the same bytes."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean
from typing import Any

import torch
from arms import Worker, serve
from timing import copy_us, device_us, sets_for
from torch import Tensor

F32, BF16, U8 = torch.float32, torch.bfloat16, torch.uint8
TYPE_NAMES = {F32: "f32", BF16: "bf16", U8: "u8"}
LARGE_BYTES = 64 << 20
SMALL_BYTES = [16 << 10, 256 << 10, 1 << 20, 2 << 20, 4 << 20, 16 << 20]


@dataclass
class Case:
    name: str
    function: Callable[..., Tensor]  # of the inputs and out=
    inputs: Callable[[], list[Tensor]]
    out_type: torch.dtype


def noise(dtype: torch.dtype, *shape: int) -> Tensor:
    return (torch.rand(shape, device="cuda") * 200 + 1).to(dtype)


def copy(source: Tensor, out: Tensor) -> Tensor:
    return out.copy_(source)


def permuted(
    name: str, dtype: torch.dtype, shape: list[int], *dims: int, add: bool = False
) -> Case:
    def inputs() -> list[Tensor]:
        x = noise(dtype, *shape).permute(dims)
        return [noise(dtype, *x.shape), x] if add else [x]

    size = "x".join(map(str, shape))
    return Case(f"{name} {size} {TYPE_NAMES[dtype]}", torch.add if add else copy, inputs, dtype)


def filled(bytes_moved: int, dtype: torch.dtype, *inner: int) -> list[int]:
    """A shape with this inner part whose copy moves at least that many bytes."""
    return [math.ceil(bytes_moved / (2 * dtype.itemsize * math.prod(inner))), *inner]


def transposes(dtype: torch.dtype) -> Iterator[Case]:
    for h in (12, 32, 48, 64, 72, 100, 1024, 8192):
        shape = filled(LARGE_BYTES, dtype, 512 if h < 1024 else 64, h)
        yield permuted("permute(2,0,1)", dtype, shape, 2, 0, 1)
        if dtype.is_floating_point:
            yield permuted("a + permute(2,0,1)", dtype, shape, 2, 0, 1, add=True)
    for channels in (3, 8, 17, 64, 96, 256):
        shape = filled(LARGE_BYTES, dtype, channels, 56, 56)
        yield permuted("NCHW to NHWC", dtype, shape, 0, 2, 3, 1)
        yield permuted("NHWC to NCHW", dtype, [shape[0], 56, 56, channels], 0, 3, 1, 2)
    yield permuted("tokens and channels", dtype, filled(LARGE_BYTES, dtype, 196, 768), 0, 2, 1)
    yield permuted("transpose", dtype, [4099, 4097], 1, 0)
    yield permuted("heads", dtype, filled(LARGE_BYTES, dtype, 1024, 12, 64), 0, 2, 1, 3)


def rows(bytes_moved: int) -> Iterator[Case]:
    n = filled(bytes_moved, BF16, 2048)[0]
    scale = partial(torch.mul, other=0.125)

    def case(name: str, function: Any, out_type: torch.dtype, inputs: Any) -> Case:
        return Case(f"{name} {n}x2048", function, inputs, out_type)

    yield case("cast bf16 to f32", copy, F32, lambda: [noise(BF16, n, 2048)])
    yield case("f32 + bf16", torch.add, F32, lambda: [noise(t, n, 2048) for t in (F32, BF16)])
    yield case(
        "x * weight bf16", torch.mul, BF16, lambda: [noise(BF16, n, 2048), noise(BF16, 2048)]
    )
    yield case("x / norm f32", torch.div, F32, lambda: [noise(F32, n, 2048), noise(F32, n, 1)])
    yield case("x / norm bf16", torch.div, BF16, lambda: [noise(BF16, n, 2048), noise(BF16, n, 1)])
    yield case("slice * 0.125 bf16", scale, BF16, lambda: [noise(BF16, n, 4096)[:, :2048]])
    yield case("odd slice bf16", copy, BF16, lambda: [noise(BF16, n, 2051)[:, 3:]])
    yield case(
        "where bf16",
        torch.where,
        BF16,
        lambda: [noise(F32, 2048) > 99, noise(BF16, n, 2048), noise(BF16)],
    )


def odd_rows(bytes_moved: int, dtype: torch.dtype) -> Iterator[Case]:
    """Rows that are not whole vectors."""

    def product(name: str, shape: list[int], *other: int) -> Case:
        label = f"{name} {shape[0]}x{shape[1]} {TYPE_NAMES[dtype]}"
        return Case(label, torch.mul, lambda: [noise(dtype, *shape), noise(dtype, *other)], dtype)

    for length in 3, 49, 197, 2401:
        shape = filled(bytes_moved, dtype, length)
        yield product("x * row", shape, length)
        yield product("x * column", shape, shape[0], 1)
    yield permuted("heads", dtype, filled(bytes_moved, dtype, 197, 12, 25), 0, 2, 1, 3)


def large_cases() -> list[Case]:
    cases = [case for dtype in TYPE_NAMES for case in transposes(dtype)]
    return [*cases, *rows(LARGE_BYTES), *odd_rows(LARGE_BYTES, F32), *odd_rows(LARGE_BYTES, BF16)]


def small_cases() -> list[Case]:
    cases = []
    for size in SMALL_BYTES:
        for dtype in (BF16, F32):
            cases.append(permuted("permute(2,0,1)", dtype, filled(size, dtype, 64, 12), 2, 0, 1))
            cases.append(permuted("transpose", dtype, filled(size, dtype, 513), 1, 0))
            shape = filled(size, dtype, 64, 12)
            cases.append(permuted("a + permute(2,0,1)", dtype, shape, 2, 0, 1, add=True))
            cases.append(permuted("NCHW to NHWC", dtype, filled(size, dtype, 3, 784), 0, 2, 1))
        cases += [*rows(size), *odd_rows(size, BF16)]
    return cases


GROUPS = {"large": large_cases, "small": small_cases}


def measure(group: str, index: int, with_copy: bool) -> dict[str, float]:
    case = GROUPS[group]()[index]

    def operands() -> tuple[list[Tensor], Tensor]:
        inputs = case.inputs()
        shape = torch.broadcast_shapes(*(x.shape for x in inputs))
        return inputs, torch.empty(shape, dtype=case.out_type, device="cuda")

    inputs, out = operands()
    moved = sum(x.numel() * x.itemsize for x in [*inputs, out])
    sets = [operands() for _ in range(sets_for(moved))]
    us = device_us([partial(case.function, *inputs, out=out) for inputs, out in sets])
    return {"us": us, "bytes": moved, "copy_us": copy_us(moved) if with_copy else 0}


def compare(group: str, stock: Worker, shunt: Worker) -> list[tuple[float, float, float]]:
    """Prints a table, and gives each case's times: copy, stock, Shunt."""
    print(f"{group:44}{'MB':>7}{'copy us':>9}{'stock us':>15}{'Shunt us':>15}")
    times = []
    for index, case in enumerate(GROUPS[group]()):
        before = stock.ask(group=group, index=index, with_copy=True)
        after = shunt.ask(group=group, index=index, with_copy=False)
        limit = before["copy_us"]
        cells = "".join(f"{arm['us']:10.1f}{limit / arm['us']:5.0%}" for arm in (before, after))
        print(f"{case.name:44}{before['bytes'] / 1e6:7.2f}{limit:9.1f}{cells}", flush=True)
        times.append((limit, before["us"], after["us"]))
    return times


def main() -> None:
    stock, shunt = Worker(__file__, "stock"), Worker(__file__, "exact")
    print(f"Device time, and speed as a share of the copy's: {torch.cuda.get_device_name()}")
    large = compare("large", stock, shunt)
    small = [before / after for _, before, after in compare("small", stock, shunt)]
    for column, arm in enumerate(["stock", "Shunt"], 1):
        shares = [times[0] / times[column] for times in large]
        print(
            f"{arm}, {len(large)} large ops: {geometric_mean(shares):.1%} of copy speed in the "
            f"geometric mean, {min(shares):.1%} at worst (targets: 85% and 60%)"
        )
    print(f"{len(small)} small ops: {min(small):.2f}x to {max(small):.2f}x stock's speed")
    stock.close()
    shunt.close()


if __name__ == "__main__":
    serve(measure) if sys.argv[1:] == ["--serve"] else main()
