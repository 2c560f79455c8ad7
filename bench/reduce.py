"""Sums, norms, cat and roll under stock and under Shunt, beside a device copy of as many bytes."""

import math
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from statistics import geometric_mean, median
from typing import Any

import torch
from arms import Worker, serve, verdict
from timing import copy_us, device_us, kernel_ms, sets_for
from torch import Tensor

F32, BF16 = torch.float32, torch.bfloat16
TYPE_NAMES = {F32: "f32", BF16: "bf16"}
EXTENTS = [256, 1024, 4096, 16384, 65536]
LARGE_BYTES = 32_000_000
RETIMINGS = 3
RANDOM_SEED, RANDOM_SUMS = 1228, 600  # no limit was fitted on this draw
aten = torch.ops.aten


@dataclass
class Case:
    name: str
    dtype: torch.dtype
    shape: tuple[int, ...]
    prepare: Callable[[Tensor], Callable[[], object]]  # from random numbers to the timed call
    passes: int = 1  # over that many bytes, read or written

    @property
    def bytes_moved(self) -> int:
        return self.passes * math.prod(self.shape) * self.dtype.itemsize

    def __str__(self) -> str:
        return f"{self.name} {'x'.join(map(str, self.shape))} {TYPE_NAMES[self.dtype]}"


def sums() -> Iterator[Case]:
    for dtype in TYPE_NAMES:
        for shape in [*product(EXTENTS, EXTENTS), (16384, 768), (401408, 96), (4099, 4097)]:
            yield Case("sum(0)", dtype, shape, lambda x: partial(x.sum, 0))
        for h in (12, 32, 48, 64, 72, 100, 1024, 8192):
            rows = 512 if h < 1024 else 64
            slabs = -(-(64 << 20) // (rows * h * dtype.itemsize))
            yield Case(
                "permute(2,0,1).sum(-1)",
                dtype,
                (slabs, rows, h),
                lambda x: partial(x.permute(2, 0, 1).sum, -1),
            )


def norm_forward(x: Tensor) -> Callable[[], Any]:
    return partial(torch.native_layer_norm, x, x.shape[-1:], x[0].clone(), x[1].clone(), 1e-5)


def norm_backward(wanted: list[bool], x: Tensor) -> Callable[[], object]:
    gradient, mean, rstd = norm_forward(x)()
    arguments = gradient, x, x.shape[-1:], mean, rstd, x[0].clone(), x[1].clone(), wanted
    return partial(aten.native_layer_norm_backward, *arguments)


def softmax_backward(x: Tensor) -> Callable[[], object]:
    return partial(aten._log_softmax_backward_data, x, x.log_softmax(-1), -1, x.dtype)


def cat_halves(x: Tensor) -> Callable[[], object]:
    """As a rotary embedding swaps them."""
    first, second = x.chunk(2, -1)
    return partial(torch.cat, [second.contiguous(), first], -1)


def others() -> Iterator[Case]:
    for dtype in TYPE_NAMES:
        yield Case("sum((0,2))", dtype, (128, 768, 196), lambda x: partial(x.sum, (0, 2)))
        yield Case("sum((0,2))", dtype, (128, 768, 49), lambda x: partial(x.sum, (0, 2)))
        yield Case("sum(0)", dtype, (145344, 323), lambda x: partial(x.sum, 0))
        yield Case("sum(1)", dtype, (262144, 8, 12), lambda x: partial(x.sum, 1))
        yield Case("sum(0)", dtype, (4, 8388608), lambda x: partial(x.sum, 0))
        for shape in (401408, 96), (25088, 384), (16384, 768), (4096, 4096):
            yield Case("layer norm", dtype, shape, norm_forward, 2)
            yield Case("its dx", dtype, shape, partial(norm_backward, [True, False, False]), 3)
            yield Case("its dw, db", dtype, shape, partial(norm_backward, [False, True, True]), 2)
        for shape in (2048, 30522), (1024, 50257), (512, 128256), (32, 50257):
            yield Case("log_softmax", dtype, shape, lambda x: partial(x.log_softmax, -1), 2)
            yield Case("its dx", dtype, shape, softmax_backward, 3)
        yield Case("cat", dtype, (8, 32, 2048, 64), cat_halves, 2)
        for images in 8, 128:
            yield Case("roll", dtype, (images, 56, 56, 96), lambda x: partial(x.roll, 3, 2), 2)


def random_sums(seed: int, count: int) -> Iterator[Case]:
    """Sums of 4 MiB and more. A third are over a middle axis, a third have their rows rounded up to
    a power of two, and a quarter have rows of any length."""
    draw = random.Random(seed)
    for _ in range(count):
        dtype, multiple = draw.choice([F32, BF16]), draw.choice([1, 8, 64, 256])
        results = draw.uniform(8, 17)
        slabs = draw.choice([1, 1, round(2 ** draw.uniform(0, results - 7))])
        columns = multiple * math.ceil(2**results / slabs / multiple)
        rows = math.ceil(2 ** draw.uniform(22, 28) / dtype.itemsize / slabs / columns)
        rows = draw.choice([rows, rows, 1 << (rows - 1).bit_length()])
        yield Case("sum(1)", dtype, (slabs, rows, columns), lambda x: partial(x.sum, 1))


GROUPS = {
    "sums": list(sums()),
    "others": list(others()),
    "random": list(random_sums(RANDOM_SEED, RANDOM_SUMS)),
}


def measure(group: str, index: int, with_copy: bool = False, profile: bool = False) -> Any:
    case = GROUPS[group][index]
    if profile:
        return kernel_ms(case.prepare(torch.randn(case.shape, dtype=case.dtype, device="cuda")))
    sets = sets_for(case.bytes_moved) if case.bytes_moved < 1 << 30 else 1
    inputs = [torch.randn(case.shape, dtype=case.dtype, device="cuda") for _ in range(sets)]
    us = device_us([case.prepare(x) for x in inputs])
    del inputs
    limit = copy_us(case.bytes_moved) if with_copy else 0
    if case.bytes_moved >= 1 << 30:
        torch.cuda.empty_cache()
    return {"us": us, "copy_us": limit}


def time_again(group: str, index: int, workers: dict[str, Worker]) -> dict[str, float]:
    """Medians over turns. A forwarded call runs stock's kernel, and seems slower half the time."""
    ask = partial(Worker.ask, group=group, index=index)
    arms = "Shunt", "stock"
    rounds = [{arm: ask(workers[arm])["us"] for arm in arms} for _ in range(RETIMINGS)]
    return {arm: median(times[arm] for times in rounds) for arm in arms}


def compare(group: str, workers: dict[str, Worker]) -> list[dict[str, float]]:
    """Prints a table, and gives each case's bytes and times."""
    print(f"{group:44}{'MB':>9}{'copy us':>9}" + "".join(f"{arm + ' us':>15}" for arm in workers))
    rows = []
    for index, case in enumerate(GROUPS[group]):
        answers = {
            arm: worker.ask(group=group, index=index, with_copy=arm == "stock")
            for arm, worker in workers.items()
        }
        limit = answers["stock"]["copy_us"]
        times = {arm: answer["us"] for arm, answer in answers.items()}
        if times["Shunt"] > times["stock"]:
            times |= time_again(group, index, workers)
        cells = "".join(f"{us:10.1f}{limit / us:5.0%}" for us in times.values())
        print(f"{case!s:44}{case.bytes_moved / 1e6:9.2f}{limit:9.1f}{cells}", flush=True)
        rows.append(times | {"copy": limit, "bytes": case.bytes_moved})
    return rows


def print_speedups(group: str, rows: list[dict[str, float]], shunt: Worker) -> None:
    """Forwarded calls run stock's kernel in both arms, so their spread is the method's noise."""
    speedups = [row["stock"] / row["Shunt"] for row in rows]
    print(
        f"{group}, {len(rows)} cases: {min(speedups):.3f}x to {max(speedups):.3f}x stock's speed,"
        f" and {geometric_mean(speedups):.3f}x in the geometric mean"
    )
    for index, (case, speedup) in enumerate(zip(GROUPS[group], speedups, strict=True)):
        if speedup >= 1:
            continue
        kernels = shunt.ask(group=group, index=index, profile=True)
        if not kernels:
            sys.exit(f"the profiler saw no kernel of {case}")
        track = "substituted" if any(k.startswith("shunt_") for k in kernels) else "forwarded"
        print(f"    {case!s:44}{speedup:8.3f}x, {track}")


def main() -> None:
    workers = {
        "stock": Worker(__file__, "stock"),
        "Shunt": Worker(__file__, "on"),
        "no TMA": Worker(__file__, "on", SHUNT_DISABLE="reduce.tma"),
    }
    print(f"Device time, and speed as a share of the copy's: {torch.cuda.get_device_name()}")
    pair = {arm: workers[arm] for arm in ("stock", "Shunt")}
    tables = {group: compare(group, workers if group == "sums" else pair) for group in GROUPS}
    large = [row for row in tables["sums"] if row["bytes"] >= LARGE_BYTES]
    for arm in workers:
        shares = [row["copy"] / row[arm] for row in large]
        met = geometric_mean(shares) >= 0.85 and min(shares) >= 0.6
        print(
            f"{arm}, {len(large)} sums of 32 MB or more: {geometric_mean(shares):.1%} of copy speed"
            f" in the geometric mean, {min(shares):.1%} at worst (85% and 60%: {verdict(met)})"
        )
    for group, rows in tables.items():
        print_speedups(group, rows, workers["Shunt"])
    for worker in workers.values():
        worker.close()


if __name__ == "__main__":
    serve(measure) if sys.argv[1:] == ["--serve"] else main()
