"""Seeded random ops of the kinds whose stock kernels are far from their limit."""

import math
from collections.abc import Callable, Iterator, Sequence
from random import Random

from random_views import BYTES, FLOATS, Op, View, dense, log_uniform, rounded

LEAST_BYTES, MOST_BYTES = 2 << 20, 256 << 20


def draw_elements(draw: Random, dtype: str) -> float:
    return log_uniform(draw, LEAST_BYTES, MOST_BYTES) / BYTES[dtype]


def softmax_op(function: str, dtype: str, shape: Sequence[int]) -> Op:
    return Op(function, [dense(dtype, shape)] * (1 + function.endswith("backward")), None, {})


def softmax_across(draw: Random) -> Op:
    dtype = draw.choice(FLOATS)
    length = rounded(draw, log_uniform(draw, 2, draw.choice([64, 1024, 40_000])))
    columns = max(draw_elements(draw, dtype) / length, 2)
    inner = max(rounded(draw, columns ** draw.uniform(0.4, 1)), 2)
    function = draw.choice(["softmax", "log_softmax"]) + "_across" + draw.choice(["", "_backward"])
    return softmax_op(function, dtype, [max(round(columns / inner), 1), length, inner])


def index_op(function: str, dtype: str, rows: int, count: int, width: int, ids: str) -> Op:
    """The inputs are the indices, the table and, for an add, the list."""
    inputs = [dense("int64", [count]), dense(dtype, [rows, width])]
    terms = [dense(dtype, [count, width])] if function in INDEX_ADDS else []
    return Op(function, inputs + terms, None, {"ids": [ids, rows]})


INDEX_GATHERS = ["index_select", "index", "gather_rows", "embedding", "embedding_bag"]
INDEX_ADDS = ["index_add", "scatter_add_rows", "index_backward", "embedding_backward"]


def draw_index_op(draw: Random, functions: list[str]) -> Op:
    dtype = draw.choice(["float32", *FLOATS])
    width = draw.choice([2 ** draw.randint(1, 9), rounded(draw, log_uniform(draw, 1, 512))])
    count = min(round(draw_elements(draw, dtype) / width), 4_000_000)
    rows = max(count // log_uniform(draw, 1, 64), 2)
    ids = draw.choice(["uniform", "uniform", "zipf"])
    return index_op(draw.choice(functions), dtype, rows, count, width, ids)


def gather(draw: Random) -> Op:
    return draw_index_op(draw, INDEX_GATHERS)


def index_add(draw: Random) -> Op:
    return draw_index_op(draw, INDEX_ADDS)


def depthwise_op(name: str, dtype: str, shape: Sequence[int], taps: int, stride: int) -> Op:
    """An image of one row is padded for a causal filter, and any other to keep its size."""
    is_line = shape[2] == 1
    padding = [0, taps - 1] if is_line else [taps // 2] * 2
    weight = [shape[1], 1, 1 if is_line else taps, taps]
    steps = zip(shape[2:], padding, weight[2:], strict=True)
    output = [*shape[:2], *((n + 2 * pad - k) // stride + 1 for n, pad, k in steps)]
    views = [dense(dtype, sizes) for sizes in (shape, weight, output)]
    return Op(name, views, None, {"stride": [1 if is_line else stride, stride], "padding": padding})


PASSES = ["depthwise", "depthwise_input", "depthwise_weight"]


def depthwise(draw: Random) -> Op:
    dtype = draw.choice(["float32", "bfloat16", "bfloat16"])
    channels = 8 * log_uniform(draw, 4, 256)
    if draw.random() < 0.3:
        plane, taps = [1, rounded(draw, log_uniform(draw, 128, 8192))], draw.choice([3, 4, 4, 31])
    else:
        plane, taps = [rounded(draw, log_uniform(draw, 7, 160))] * 2, draw.choice([3, 3, 5, 7])
    images = max(round(draw_elements(draw, dtype) / channels / math.prod(plane)), 1)
    stride = 2 if plane[0] > 1 and taps < 7 and draw.random() < 0.3 else 1
    return depthwise_op(draw.choice(PASSES), dtype, [images, channels, *plane], taps, stride)


def bmm_op(dtype: str, batch: int, m: int, k: int, n: int, flips: Sequence[bool]) -> Op:
    orders = [[0, 2, 1] if flip else [] for flip in flips]
    inputs = [dense(dtype, [batch, m, k], orders[0]), dense(dtype, [batch, k, n], orders[1])]
    return Op("bmm", inputs, None, {"tf32": False})


def small_matmul(draw: Random) -> Op:
    form = draw.choice(["tiny", "skinny", "misaligned"])
    dtype = draw.choice(FLOATS[1:] if form == "misaligned" else ["float32", *FLOATS])
    least, most = (17, 256) if form == "misaligned" else (1, 24)
    m, k, n = (log_uniform(draw, least, most) for _ in range(3))
    if form == "misaligned" and not (m | k | n) % 8:
        k += 4
    elements = draw_elements(draw, dtype)
    if form == "skinny":
        return bmm_op(dtype, 1, round(elements / (k + n)), k, n, [False, draw.random() < 0.5])
    batch = max(round(elements / (m * k + k * n + m * n)), 1)
    return bmm_op(dtype, batch, m, k, n, [draw.random() < 0.25, draw.random() < 0.5])


SLOW_KINDS: list[Callable[[Random], Op]] = [
    softmax_across,
    gather,
    index_add,
    depthwise,
    small_matmul,
]


def reported_ops() -> Iterator[Op]:
    """These sizes come from users' reports of slow training."""
    for function in "log_softmax_across", "log_softmax_across_backward":
        for shape in [4, 32003, 256], [8, 19, 512 * 512]:
            yield softmax_op(function, "float32", shape)
    for function in "index_select", "index", "index_add", "index_backward":
        for width in 4, 16, 128:
            yield index_op(function, "float32", 200_000, 1_000_000, width, "uniform")
    for function in "embedding_bag", "embedding_backward", "index_add":
        yield index_op(function, "float32", 200_000, 1_000_000, 64, "zipf")
    inputs = [dense("int64", [100_000]), *(dense("float32", [4, n]) for n in (30_000, 100_000))]
    yield Op("index_columns_backward", inputs, None, {"ids": ["equal", 30_000]})
    positions = View("int64", [96, 512, 512], [0, 512, 1])
    scores = [dense("bfloat16", [96, 512, 512])] * 2
    yield Op("gather_backward", [positions, *scores], None, {"ids": ["runs", 512]})
    for name in PASSES:
        for taps in 3, 4:
            yield depthwise_op(name, "bfloat16", [2, 4096, 1, 8192], taps, 1)
        for taps, stride in (3, 1), (3, 2), (5, 1), (5, 2):
            yield depthwise_op(name, "bfloat16", [128, 144, 56, 56], taps, stride)
    yield bmm_op("float32", 10_000_000, 3, 3, 1, [False, False])
    yield bmm_op("float32", 1, 2_000_000, 4, 4, [False, False])
    for batch, m, k, n, flip in (
        (12288, 49, 32, 49, True),
        (12288, 49, 49, 32, False),
        (128, 512, 196, 196, False),
        (192, 512, 100, 512, True),
        (192, 512, 512, 100, False),
    ):
        yield bmm_op("bfloat16", batch, m, k, n, [False, flip])
