"""Seeded random ops: maps, sums, norms and matmuls with a shared operand."""

import math
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any

from random_slow import SLOW_KINDS
from random_views import BYTES, FLOATS, MAX_SPAN_BYTES, Op, View, dense, log_uniform, rounded


def draw_shape(draw: Random, dtype: str, least_bytes: int = 1 << 19) -> list[int]:
    """Two to five axes. One is long, and each other is narrow two times in five."""
    elements = log_uniform(draw, least_bytes, 128 << 20) / BYTES[dtype]
    others = draw.choice([1, 1, 1, 2, 2, 2, 3, 3, 4])
    shape = [log_uniform(draw, 1.4, 16) for _ in range(others) if draw.random() < 0.4]
    shares = [draw.uniform(0.3, 1) for _ in range(others + 1 - len(shape))]
    left = elements / math.prod(shape)
    shape += [rounded(draw, left ** (share / sum(shares))) for share in shares]
    draw.shuffle(shape)
    return shape


def draw_view(draw: Random, dtype: str, shape: Sequence[int], permuted: float = 0.4) -> View:
    """A tensor of this shape, which may be permuted and may be a slice of a larger one."""
    order = list(range(len(shape)))
    if draw.random() < permuted:
        while order == sorted(order) and len(order) > 1:
            draw.shuffle(order)
    whole, start = list(shape), [0] * len(shape)
    while shape and draw.random() < 0.25:
        axis = draw.choice([order[-1], draw.choice(order)])
        extra = draw.choice([draw.randint(1, 8), shape[axis], 2 * shape[axis], rounded(draw, 100)])
        whole[axis] += extra
        start[axis] = draw.choice([0, extra, draw.randint(0, extra)])
    strides = dense(dtype, whole, order).strides
    offset = sum(index * stride for index, stride in zip(start, strides, strict=True))
    return View(dtype, shape, strides, offset % 256)


def draw_broadcast(draw: Random, dtype: str, shape: Sequence[int]) -> View:
    if draw.random() < 0.5:
        shape = [draw.choice([1, extent]) for extent in shape]
    return draw_view(draw, dtype, shape, 0.3)


def draw_out(draw: Random, dtype: str, shape: Sequence[int]) -> View | None:
    return draw_view(draw, dtype, shape, 0.5) if draw.random() < 0.5 else None


def any_type(draw: Random, others: float) -> str:
    return draw.choice(list(BYTES) if draw.random() < others else FLOATS)


def number_type(draw: Random) -> str:
    return draw.choice(FLOATS * 6 + ["float64", "complex64"])


def copy(draw: Random) -> Op:
    dtype = any_type(draw, 0.6)
    shape = draw_shape(draw, dtype)
    out_type = draw.choice([dtype, draw.choice(FLOATS)]) if dtype in FLOATS else dtype
    return Op("copy", [draw_view(draw, dtype, shape, 0.7)], draw_view(draw, out_type, shape), {})


def arithmetic(draw: Random) -> Op:
    dtype = number_type(draw)
    shape = draw_shape(draw, dtype)
    function = draw.choice(["neg", "scale", "add", "sub", "mul", "mul", "div", "add_", "mul_"])
    first = draw_view(draw, dtype, shape)
    if function in ("neg", "scale"):
        return Op(function, [first], draw_out(draw, dtype, shape), {})
    other_type = draw.choice(FLOATS) if dtype == "float32" and draw.random() < 0.4 else dtype
    other = draw_broadcast(draw, other_type, shape)
    if function.endswith("_"):
        return Op(function, [other], first, {})
    return Op(function, draw.sample([first, other], 2), draw_out(draw, dtype, shape), {})


def where(draw: Random) -> Op:
    dtype = any_type(draw, 0.4)
    shape = draw_shape(draw, dtype)
    broadcast = draw.choice([False, True])
    mask = draw_broadcast(draw, "bool", shape) if broadcast else draw_view(draw, "bool", shape)
    other = draw.choice([dense(dtype, []), draw_broadcast(draw, dtype, shape)])
    choices = draw.sample([draw_view(draw, dtype, shape, 0.2), other], 2)
    return Op("where", [mask, *choices], draw_out(draw, dtype, shape), {})


def reduction(draw: Random) -> Op:
    dtype = number_type(draw)
    shape = draw_shape(draw, dtype, 2 << 20)
    count = draw.choice([1, draw.randint(1, len(shape) - 1)])
    options: dict[str, Any] = {"dim": sorted(draw.sample(range(len(shape)), count))}
    kept = [extent for axis, extent in enumerate(shape) if axis not in options["dim"]]
    out_type = dtype
    if dtype in FLOATS and draw.random() < 0.15:
        out_type = options["dtype"] = "float32"
    source = draw_view(draw, dtype, shape)
    return Op(draw.choice(["sum", "mean"]), [source], draw_out(draw, out_type, kept), options)


def norm(draw: Random) -> Op:
    dtype = number_type(draw).replace("complex64", "float32")
    family = draw.choice(["layer_norm", "layer_norm", "rms_norm", "log_softmax"])
    least, most = (1000, 300_000) if family == "log_softmax" else (4, 8192)
    columns = rounded(draw, log_uniform(draw, least, most))
    rows = rounded(draw, log_uniform(draw, 1 << 20, 128 << 20) / BYTES[dtype] / columns)
    matrix, row = dense(dtype, [rows, columns]), dense(dtype, [columns])
    if family == "log_softmax":
        backward = draw.random() < 0.5
        return Op(family + "_backward" * backward, [matrix] * (1 + backward), None, {})
    parameters = [row] * (2 if family == "layer_norm" else 1)
    if draw.random() < 0.4:
        return Op(family, [matrix, *parameters], None, {})
    moments = [dense("float64" if dtype == "float64" else "float32", [rows, 1])] * len(parameters)
    of_input, of_parameters = draw.choice([(True, True), (True, False), (False, True)])
    wanted = [of_input] + [of_parameters] * len(parameters)
    return Op(f"{family}_backward", [matrix, matrix, *moments, *parameters], None, {"mask": wanted})


def cat(draw: Random) -> Op:
    dtype = any_type(draw, 0.3)
    shape = draw_shape(draw, dtype)
    dim = draw.randrange(len(shape))
    pieces = []
    for _ in range(draw.choice([2, 2, 2, 3, 4, 6])):
        extent = draw.choice([shape[dim], rounded(draw, shape[dim] * draw.random())])
        pieces.append(draw_view(draw, dtype, [*shape[:dim], extent, *shape[dim + 1 :]], 0.15))
    if draw.random() < 0.2:
        return Op("stack", pieces[:1] * len(pieces), None, {"dim": draw.randint(0, len(shape))})
    return Op("cat", pieces, None, {"dim": dim})


def roll(draw: Random) -> Op:
    dtype = any_type(draw, 0.3).replace("float8_e4m3fn", "uint8")  # PyTorch cannot roll FP8.
    shape = draw_shape(draw, dtype)
    dims = draw.sample(range(len(shape)), draw.choice([1, 1, 2]))
    shifts = [draw.choice([-1, 1]) * log_uniform(draw, 1, shape[dim]) for dim in dims]
    return Op("roll", [draw_view(draw, dtype, shape, 0.15)], None, {"shifts": shifts, "dims": dims})


def shared_bmm(draw: Random) -> Op:
    """A batch of products that all have the same left or right matrix."""
    dtype = draw.choice([*FLOATS, "bfloat16", "float32", "float64"])
    while True:
        batch = rounded(draw, log_uniform(draw, 2, 4096))
        m, n, k = (rounded(draw, log_uniform(draw, 0.7, 4096)) for _ in range(3))
        if 1e5 < batch * m * n * k < 2e10 / BYTES[dtype] ** 2 and batch * m * n < 1 << 26:
            break
    a, b = draw_view(draw, dtype, [batch, m, k], 0.3), draw_view(draw, dtype, [batch, k, n], 0.3)
    shared = draw_view(draw, dtype, draw.choice([(m, k), (k, n)]), 0.5)
    expanded = shared._replace(shape=[batch, *shared.shape], strides=[0, *shared.strides])
    inputs = [expanded, b] if shared.shape == (m, k) else [a, expanded]
    out = draw_view(draw, dtype, [batch, m, n]) if draw.random() < 0.2 else None
    return Op("bmm", inputs, out, {"tf32": dtype == "float32" and draw.random() < 0.5})


# Each kind, and how often it is drawn.
KINDS: dict[Callable[[Random], Op], int] = {
    copy: 15,
    arithmetic: 20,
    where: 10,
    reduction: 25,
    norm: 10,
    cat: 6,
    roll: 4,
    shared_bmm: 10,
    **dict.fromkeys(SLOW_KINDS, 3),
}


def random_ops(seed: int, kinds: dict[Callable[[Random], Op], int]) -> Iterator[Op]:
    draw = Random(seed)
    while True:
        op = draw.choices(list(kinds), list(kinds.values()))[0](draw)
        if all(view.span_bytes <= MAX_SPAN_BYTES for view in op.views):
            yield op


def named_ops() -> Iterator[Op]:
    """Examples of each way in which a plan could use the GPU worse than PyTorch's kernel does."""

    def transposed(dtype: str, *shape: int) -> View:
        return dense(dtype, shape, [1, 0])

    # All threads read the same few bytes.
    tall = [3008091, 5]
    for factor in [], [5]:
        inputs = [dense("float32", tall), dense("float32", factor)]
        yield Op("mul", inputs, transposed("float32", *tall), {})
    for dtype, shape in ("bfloat16", [4096, 4096]), ("float64", [5, 1004848]):
        x = dense(dtype, shape)
        yield Op("where", [transposed("bool", *shape), x, dense(dtype, [])], x, {})
    yield Op("mul_", [transposed("float16", 32, 16)], dense("float16", [17472, 32, 16]), {})

    # Most lanes have nothing to move.
    inputs = [transposed("float32", 2308638, 8), dense("float32", [8])]
    yield Op("add", inputs, dense("float32", [2308638, 8]), {})

    # A warp uses little of each sector that it reads or writes.
    yield Op("mean", [dense("float16", [1256, 10448, 2])], None, {"dim": [0, 2]})
    for terms in 2, 8:
        x = dense("float32", [150, terms, 52768])
        yield Op("sum", [x], transposed("float32", 150, 52768), {"dim": [1]})
    yield Op("roll", [dense("float32", [776619, 18])], None, {"shifts": [9], "dims": [1]})

    # A fold has little to save.
    for dtype, batch, m, k, n in ("float64", 2, 1984, 4, 640), ("float32", 24, 1, 1, 8192):
        shared = View(dtype, [batch, k, n], [0, n, 1])
        yield Op("bmm", [dense(dtype, [batch, m, k]), shared], None, {"tf32": False})
