"""Chains of elementwise ops: stock, Shunt and a device copy of the bytes that have to move."""

import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean

import torch
import torch.nn.functional as F
from arms import Worker, serve, verdict
from timing import copy_us, device_us, sets_for
from torch import Tensor

F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
TYPE_NAMES = {F32: "f32", F16: "f16", BF16: "bf16"}
LARGE_BYTES = 32e6
HEAD_START_CYCLES = 8_000_000  # The host takes up to 4 ms to queue a round of long chains.
aten = torch.ops.aten

Results = tuple[Tensor, ...]


@dataclass
class Chain:
    """A function gives all the results that outlive it. Its inputs are named by their layouts."""

    function: Callable[..., Results]
    inputs: str


def operand(layout: str, dtype: torch.dtype, rows: int, columns: int) -> Tensor:
    def noise(*shape: int) -> Tensor:
        return (torch.rand(shape, device="cuda") + 0.25).to(dtype)

    makers: dict[str, Callable[[], Tensor]] = {
        "dense": lambda: noise(rows, columns),
        "f32": lambda: noise(rows, columns).float(),
        "row": lambda: noise(columns),
        "column": lambda: noise(rows, 1),
        "mask": lambda: noise(rows, columns) > 0.5,
        "row_mask": lambda: noise(columns) > 0.5,
        "half": lambda: noise(rows, 2 * columns)[:, columns:],
        "shifted": lambda: noise(rows, columns + 1)[:, 1:],
        "transposed": lambda: noise(columns, rows).T,
    }
    return makers[layout]()


def tanh_gelu(x: Tensor) -> Results:
    return (0.5 * x * (1 + torch.tanh(0.7978846 * (x + 0.044715 * x**3))),)


def tanh_gelu_for_training(x: Tensor) -> Results:
    half, wide = 0.5 * x, x.float()
    tanh = torch.tanh(0.7978846 * (x + 0.044715 * wide**3))
    gate = 1 + tanh
    return half, tanh, gate, (half * gate).to(x.dtype)


def tanh_gelu_gradient(gradient: Tensor, half: Tensor, x: Tensor, tanh: Tensor) -> Results:
    inner = aten.tanh_backward(gradient * half, tanh) * 0.7978846
    cubic = (inner * 0.044715 * (3 * x**2)).to(half.dtype)
    return (inner.to(half.dtype) + cubic + (gradient * (1 + tanh)).to(half.dtype) * 0.5,)


def swiglu_gradient(gradient: Tensor, gate: Tensor, active: Tensor, up: Tensor) -> Results:
    return gradient * active, aten.silu_backward(gradient * up, gate)


def adam(weight: Tensor, gradient: Tensor, mean: Tensor, square: Tensor) -> Results:
    mean.lerp_(gradient, 0.1)
    square.mul_(0.999).addcmul_(gradient, gradient, value=0.001)
    weight.mul_(0.9999).addcdiv_(mean, (square.sqrt() / 0.9).add_(1e-8), value=-1e-3)
    return weight, mean, square


CHAINS = {
    "tanh GELU": Chain(tanh_gelu, "dense"),
    "tanh GELU for training": Chain(tanh_gelu_for_training, "dense"),
    "tanh GELU's gradient": Chain(tanh_gelu_gradient, "dense dense f32 f32"),
    "scale and shift": Chain(lambda x: (x * 0.5 + 1,), "dense"),
    "bias and GELU": Chain(lambda x, bias: (F.gelu(x + bias),), "dense row"),
    "bias, ReLU, residual": Chain(lambda x, b, y: ((x + b).relu() + y,), "dense row dense"),
    "SwiGLU": Chain(lambda gate, up: (F.silu(gate) * up,), "half half"),
    "SwiGLU's gradient": Chain(swiglu_gradient, "dense dense dense dense"),
    "RMS norm's scaling": Chain(
        lambda x, scale, weight: (weight * (x * scale).to(weight.dtype),), "f32 column row"
    ),
    "rotary embedding": Chain(lambda x, y, cos, sin: (x * cos + y * sin,), "half dense row row"),
    "modulation": Chain(lambda x, scale, shift: (x * (1 + scale) + shift,), "dense column row"),
    "masked scores": Chain(lambda x, mask: ((x / 8).masked_fill(mask, -1e4),), "dense row_mask"),
    "dropout's gradient": Chain(
        lambda x, mask, y: (aten.native_dropout_backward(x, mask, 1.1) + y,), "dense mask dense"
    ),
    "where": Chain(lambda x, y: (torch.where(x > 0.7, x, y * 0.1),), "dense dense"),
    "Adam in place": Chain(adam, "dense dense dense dense"),
    "difference": Chain(lambda x, y: ((x - y).abs(),), "dense shifted"),
    "transposed residual": Chain(lambda x, y: ((x + y) * 0.5,), "dense transposed"),
}

Case = tuple[str, str, int, int]
GELU_CASE: Case = ("tanh GELU", "bf16", 16384, 3072)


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


def measure(case: Case, with_copy: bool) -> dict[str, float]:
    name, type_name, rows, columns = case
    chain = CHAINS[name]
    dtype = next(dtype for dtype, known in TYPE_NAMES.items() if known == type_name)
    stream = torch.cuda.current_stream()

    def operands() -> list[Tensor]:
        return [operand(layout, dtype, rows, columns) for layout in chain.inputs.split()]

    def call(inputs: list[Tensor], kept: list[Tensor]) -> None:
        kept[:] = chain.function(*inputs)
        stream.query()  # This ends Shunt's window, so that no chain spans two calls.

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


def compare(title: str, cases: list[Case], stock: Worker, shunt: Worker) -> list[Times]:
    print(f"{title:44}{'MB':>8}{'copy us':>9}{'stock us':>15}{'Shunt us':>15}")
    all_times = []
    for case in cases:
        before = stock.ask(case=case, with_copy=True)
        after = shunt.ask(case=case, with_copy=False)
        times = Times(before["bytes"], before["copy_us"], before["us"], after["us"])
        label = "{} {} {}x{}".format(*case)
        cells = "".join(f"{us:10.1f}{times.copy / us:5.0%}" for us in (times.stock, times.shunt))
        print(f"{label:44}{times.moved / 1e6:8.2f}{times.copy:9.1f}{cells}", flush=True)
        all_times.append(times)
    return all_times


def main(seed: int) -> None:
    stock, shunt = Worker(__file__, "stock"), Worker(__file__, "exact")
    print(f"Device time, and speed as a share of the copy's: {torch.cuda.get_device_name()}")
    large = compare("large", [GELU_CASE, *drawn_cases(seed, 23, 25)], stock, shunt)
    shares = [times.copy / times.shunt for times in large if times.moved > LARGE_BYTES]
    mean = geometric_mean(shares)
    print(
        f"{len(shares)} chains over 32 MB: {mean:.1%} of copy speed in the geometric mean, "
        f"{min(shares):.1%} at worst (target: 85%, {verdict(mean >= 0.85)})"
    )
    gelu = large[0].copy / large[0].shunt
    print(f"tanh GELU: {gelu:.1%} of copy speed (target: 60%, {verdict(gelu >= 0.6)})", flush=True)
    small = compare("small", drawn_cases(seed, 8, 22), stock, shunt)
    speedups = [times.stock / times.shunt for times in small]
    print(f"{len(small)} small chains: {min(speedups):.2f}x to {max(speedups):.2f}x stock's speed")
    stock.close()
    shunt.close()


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        serve(measure)
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 0)
