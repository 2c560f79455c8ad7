"""Softmax across an axis, indexing, depthwise convolution and small matmuls, beside their limits.

An op's limit is the longer of a copy of its bytes and its arithmetic at the card's peak. Its time
is that of the whole call, with whatever sorting and filling PyTorch does for it."""

import argparse
import math
from collections.abc import Iterator
from itertools import islice
from statistics import geometric_mean

from random_draw import random_ops
from random_ops import Arms
from random_slow import INDEX_ADDS, INDEX_GATHERS, PASSES, SLOW_KINDS, reported_ops
from random_views import BYTES, Op
from slow_calls import BAG_SIZE

LARGE_BYTES = 32e6
# NVIDIA gives these peaks for the H100 SXM and the H200, here in multiply-adds a microsecond.
FLOAT_PEAK, TENSOR_PEAK = 67e6 / 2, 989e6 / 2


def bytes_moved(op: Op) -> int:
    """A table counts once, and only as far as the indices can reach it."""
    sizes = [view.span_bytes for view in op.inputs]
    first, last = op.inputs[0], op.inputs[-1]
    if op.function == "bmm":
        return sum(sizes) + math.prod([*first.shape[:2], last.shape[2], BYTES[last.dtype]])
    if op.function in INDEX_GATHERS:
        rows = first.shape[0] * last.shape[1] * BYTES[last.dtype]
        result = rows // BAG_SIZE if op.function == "embedding_bag" else rows
        return sizes[0] + min(sizes[1], rows) + result
    if "ids" in op.options:
        return sum(sizes) + sizes[1] * (op.function != INDEX_ADDS[-1])
    return sum(sizes) + sizes[0] * (op.function not in PASSES)


def arithmetic_us(op: Op) -> float:
    first, last = op.inputs[0], op.inputs[-1]
    if op.function in PASSES:
        return math.prod([*last.shape, *op.inputs[1].shape[2:]]) / FLOAT_PEAK
    peak = FLOAT_PEAK if last.dtype == "float32" else TENSOR_PEAK
    return math.prod([*first.shape, last.shape[2]]) / peak if op.function == "bmm" else 0


def compare(title: str, ops: Iterator[Op], arms: Arms) -> tuple[float, float]:
    """Gives stock's and Shunt's share of the limit, in the geometric mean."""
    print(f"{title}\n limit us stock Shunt | stock us Shunt us  ratio | call | op | plan")
    rows = list(arms.compare(ops))
    sizes = [bytes_moved(row.op) for row in rows]
    copies = arms.workers[0].ask(method="time_copies", argument=sizes)
    shares = []
    for row, copy in zip(rows, copies, strict=True):
        limit = max(copy, arithmetic_us(row.op))
        shares.append((limit / row.stock_us, limit / row.shunt_us))
        print(f"{limit:9.1f}{shares[-1][0]:6.0%}{shares[-1][1]:6.0%} |{row}", flush=True)
    stock, shunt = zip(*shares, strict=True)
    return geometric_mean(stock), geometric_mean(shunt)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=60, help="random ops of each kind")
    options = parser.parse_args()
    arms = Arms()
    print(f"Device time of a call, and speed as a share of the limit: {arms.card}")
    compare("Reported ops", reported_ops(), arms)
    for kind in SLOW_KINDS:
        large = (op for op in random_ops(options.seed, {kind: 1}) if bytes_moved(op) >= LARGE_BYTES)
        stock, shunt = compare(kind.__name__, islice(large, options.count), arms)
        print(f"{kind.__name__}: stock {stock:.1%} and Shunt {shunt:.1%} in the geometric mean")
    arms.close()


if __name__ == "__main__":
    main()
