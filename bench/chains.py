"""Chains: stock, Shunt and a device copy of the bytes that have to move."""

import argparse
import random
import sys
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean

import torch
from arms import Worker, serve
from chain_functions import CHAINS, ROW_CHAINS, operand
from timing import copy_us, device_us, sets_for
from torch import Tensor

F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
TYPE_NAMES = {F32: "f32", F16: "f16", BF16: "bf16"}
LARGE_BYTES = 32e6
HEAD_START_CYCLES = 8_000_000  # The host takes up to 4 ms to queue a round of long chains.

Case = tuple[str, str, int, int]
GELU_CASE: Case = ("tanh GELU", "bf16", 16384, 3072)
ROW_ELEMENTS = 6144 * 5120
# Each chain of rows is timed in bf16 at these widths, and in f32 at the first.
ROW_WIDTHS = {
    "RMS norm": [5120, 128, 768, 2048, 8192],
    "RMS norm's gradient": [5120, 128, 768, 2048],
    "residual, layer norm, cast": [768, 96, 384, 1152, 4096],
    "layer norm's gradient": [768, 96, 384, 1152, 4096],
    "bias, softmax, cast": [512, 16, 49, 197, 1024],
    "softmax's gradient": [512, 16, 49, 197, 1024],
    "layer norm alone": [1539, 768],
    "its three gradients": [1539, 768, 4096],
    "cast, all gradients, add": [768, 512, 1024, 2048],
    "add, permute, sum": [512],
    "GELU's gradient, bias sum": [3072, 768],
    "roll, residual": [96],
    "dot products": [1024, 6, 64],
    "sum alone": [3, 6, 64],
    "softmax alone": [49, 16, 197, 512],
    "dropout, residual": [768],
    "rotary, by halves": [128],
    "rotary, interleaved": [128],
}


def drawn_cases(seed: int, least: int, most: int) -> list[Case]:
    """Each chain in two types, with a number of elements between these powers of two."""
    draw = random.Random(seed)
    cases = []
    for name in CHAINS:
        for type_name in "f32", draw.choice(["bf16", "bf16", "bf16", "f16"]):
            columns = draw.choice([64, 128, 197, 768, 1000, 1024, 2048, 3072, 4096, 5632])
            rows = max(round(2 ** draw.uniform(least, most) / columns), 2)
            cases.append((name, type_name, -(-rows // 8) * 8, columns))
    return cases


def row_cases() -> list[Case]:
    return [
        (name, type_name, ROW_ELEMENTS // columns // 16 * 16, columns)
        for name, widths in ROW_WIDTHS.items()
        for type_name, columns in [("f32", widths[0]), *(("bf16", width) for width in widths)]
    ]


def measure(case: Case, with_copy: bool) -> dict[str, float]:
    name, type_name, rows, columns = case
    chain = (CHAINS | ROW_CHAINS)[name]
    dtype = next(dtype for dtype, known in TYPE_NAMES.items() if known == type_name)

    def operands() -> list[Tensor]:
        return [operand(layout, dtype, rows, columns) for layout in chain.inputs.split()]

    def call(inputs: list[Tensor], kept: list[Tensor]) -> None:
        kept[:] = chain.function(*inputs)

    inputs = operands()
    moved = sum(x.numel() * x.itemsize for x in [*inputs, *chain.function(*inputs)])
    calls = [partial(call, operands(), []) for _ in range(sets_for(moved))]
    us = device_us(calls, HEAD_START_CYCLES)
    return {"us": us, "bytes": moved, "copy_us": copy_us(moved) if with_copy else 0}


@dataclass
class Times:
    moved: float
    copy: float
    stock: float
    shunt: float


def compare(title: str, cases: list[Case], stock: Worker, *others: Worker) -> list[Times]:
    print(f"{title:44}{'MB':>8}{'copy us':>9}{'stock us':>15}{'Shunt us':>15}")
    all_times = []
    for case in cases:
        before = stock.ask(case=case, with_copy=True)
        after = [worker.ask(case=case, with_copy=False)["us"] for worker in others]
        times = Times(before["bytes"], before["copy_us"], before["us"], after[0])
        label = "{} {} {}x{}".format(*case)
        cells = "".join(f"{us:10.1f}{times.copy / us:5.0%}" for us in (times.stock, *after))
        print(f"{label:44}{times.moved / 1e6:8.2f}{times.copy:9.1f}{cells}", flush=True)
        all_times.append(times)
    return all_times


def time_maps(seed: int, stock: Worker, shunt: Worker) -> None:
    large = compare("large", [GELU_CASE, *drawn_cases(seed, 23, 25)], stock, shunt)
    shares = [times.copy / times.shunt for times in large if times.moved > LARGE_BYTES]
    print(
        f"{len(shares)} chains over 32 MB: {geometric_mean(shares):.1%} of copy speed in the "
        f"geometric mean, {min(shares):.1%} at worst"
    )
    small = compare("small", drawn_cases(seed, 8, 22), stock, shunt)
    speedups = [times.stock / times.shunt for times in small]
    print(f"{len(small)} small chains: {min(speedups):.2f}x to {max(speedups):.2f}x stock's speed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=["maps", "rows"], default=["maps", "rows"])
    options = parser.parse_args()
    stock, shunt = Worker(__file__, "stock"), Worker(__file__, "exact")
    without_rows = Worker(__file__, "on", SHUNT_DISABLE="fuse.rows")
    print(f"Device time, and speed as a share of the copy's: {torch.cuda.get_device_name()}")
    if "maps" in options.kinds:
        time_maps(options.seed, stock, shunt)
    if "rows" in options.kinds:
        compare("rows (last column: without fuse.rows)", row_cases(), stock, shunt, without_rows)
    for worker in stock, shunt, without_rows:
        worker.close()


if __name__ == "__main__":
    serve(measure) if sys.argv[1:] == ["--serve"] else main()
