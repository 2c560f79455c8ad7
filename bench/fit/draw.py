"""The seeded random matmuls and sums that a sweep times."""

from collections.abc import Iterator
from pathlib import Path
from random import Random

from random_draw import reduction
from random_views import BYTES, FLOATS, MAX_SPAN_BYTES, Op, dense, log_uniform, rounded

LEAST_FLOPS, MOST_FLOPS = 4e9, 2e11
MOST_MATMUL_BYTES = 400e6
WORKSPACE, BIAS_WORKSPACE = 32 << 20, 1 << 20  # PyTorch gives cuBLAS these many bytes.
JOB_OPS = Path(__file__).with_name("job_ops.txt")


def matmul_extent(draw: Random, least: int, most: int) -> int:
    multiple = draw.choice([8, 8, 16, 64, 64, 128, 256])
    return max(round(log_uniform(draw, least, most) / multiple), 1) * multiple


def matmul(draw: Random) -> str:
    """One of a linear layer's three products, as a line for `shunt explain`."""
    while True:
        tokens = matmul_extent(draw, 256, 131072)
        inputs, outputs = (matmul_extent(draw, 96, 16384) for _ in range(2))
        elements = tokens * (inputs + outputs) + inputs * outputs
        flops = 2 * tokens * inputs * outputs
        if LEAST_FLOPS < flops < MOST_FLOPS and 2 * elements < MOST_MATMUL_BYTES:
            break
    forward = f"m={tokens} k={inputs} n={outputs} b=1x{inputs}"
    input_gradient = f"m={tokens} k={outputs} n={inputs}"
    weight_gradient = f"m={outputs} k={tokens} n={inputs} a=1x{outputs}"
    form = draw.choice([forward, forward, input_gradient, weight_gradient])
    if form != weight_gradient and draw.random() < (0.5 if form == forward else 0.15):
        return f"matmul {form} dtype=bf16 bias=1 workspace={BIAS_WORKSPACE}"
    return f"matmul {form} dtype=bf16 workspace={WORKSPACE}"


def job_ops(kind: str) -> Iterator[tuple[int, str]]:
    for line in JOB_OPS.read_text().splitlines():
        calls, op = line.split(" ", 1)
        if op.startswith(kind):
            yield int(calls), op


def matmuls(seed: int) -> Iterator[tuple[int, str]]:
    """Each comes with its number of calls in the benchmark jobs, which is 0 for a random one."""
    yield from job_ops("matmul")
    draw = Random(seed)
    while True:
        yield 0, matmul(draw)


def column_sum(draw: Random) -> Op:
    """A sum over the rows of one or several dense matrices, as a bias's gradient is."""
    dtype = draw.choice([*FLOATS, "float32"])
    least_bytes = draw.choice([2 << 20, 24 << 20])
    elements = log_uniform(draw, least_bytes, MAX_SPAN_BYTES) / BYTES[dtype]
    rows = rounded(draw, log_uniform(draw, 8, min(elements / 32, 1 << 18)))
    matrices = draw.choice([1, 1, log_uniform(draw, 1, max(elements / rows / 64, 1))])
    multiple = draw.choice([1, 2, 8, 8, 64, 256])
    columns = max(round(elements / rows / matrices / multiple), 1) * multiple
    return Op("sum", [dense(dtype, [matrices, rows, columns])], None, {"dim": [1]})


def sum_of_line(line: str) -> Op:
    fields = dict(word.split("=") for word in line.split()[1:])
    dtype = fields["dtype"].replace("f", "float")
    source = dense(dtype, [int(size) for size in fields["shape"].split("x")])
    if "strides" in fields:
        source = source._replace(strides=[int(step) for step in fields["strides"].split("x")])
    axes = [int(axis) for axis in fields["dim"].split(",")]
    return Op(fields.get("fn", "sum"), [source], None, {"dim": axes})


def sums(seed: int) -> Iterator[tuple[int, Op]]:
    for calls, line in job_ops("reduce"):
        yield calls, sum_of_line(line)
    draw = Random(seed)
    while True:
        op = draw.choice([column_sum, column_sum, column_sum, reduction])(draw)
        if op.inputs[0].dtype in FLOATS and all(v.span_bytes <= MAX_SPAN_BYTES for v in op.views):
            yield 0, op
