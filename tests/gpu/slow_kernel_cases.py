"""Indexing, depthwise convolutions, softmaxes across an axis and small matmuls. Prints each case's
digest and its error against float64."""

import json
import sys
from functools import partial
from itertools import product

import torch
import torch.nn.functional as F
from channel_norm_cases import digest, error

F32, BF16, F16 = torch.float32, torch.bfloat16, torch.float16
aten = torch.ops.aten
IS_SMALL = sys.argv[1:2] == ["small"]


def noise(dtype, *shape, centre=0):
    return (torch.randn(shape, device="cuda") + centre).to(dtype)


def ids(rows, count, is_skewed):
    shares = torch.rand(count, device="cuda")
    return (rows**shares if is_skewed else rows * shares).long().clamp(max=rows - 1)


def put(table, index, terms):
    return table.index_put((index,), terms, accumulate=True)


def put_columns(table, index, terms):
    return aten._index_put_impl_(table.clone(), [None, index], terms, True, True)


def embedding_backward(terms, index, rows):
    """PyTorch would use atomics for a table of few rows."""
    torch.use_deterministic_algorithms(True)
    gradient = aten.embedding_dense_backward(terms, index, rows, 2, False)
    torch.use_deterministic_algorithms(False)
    return gradient


def bags(table, index, weights, mode, padding):
    starts = torch.arange(0, len(index), 7, device="cuda", dtype=index.dtype)
    weights = None if mode else weights
    return aten._embedding_bag(table, index, starts, False, mode, False, weights, False, padding)[
        :3
    ]


def index_operands(dtype):
    sizes = [(300, 3300, 8), (50, 3500, 3)]
    larger = [(1000, 70_001, width) for width in (1, 2, 16, 33, 136)] + [(700_000, 300_000, 4)]
    for (rows, count, width), skew in product(sizes + larger * (not IS_SMALL), (False, True)):
        name = f"{rows} {count} {width} {skew}"
        table, index = noise(dtype, rows, width), ids(rows, count, skew)
        terms, wide = noise(dtype, count, width), index[:, None].expand(-1, width)
        yield name, table, index, terms, wide


def gather_cases(dtype):
    for name, table, index, _, wide in index_operands(dtype):
        wrapped, weights = index - len(table) * (index % 2), noise(dtype, len(index))
        yield "bits", f"select {name}", torch.index_select, (table, 0, index)
        yield "bits", f"select columns {name}", torch.index_select, (table.T, 1, index.int())
        yield "bits", f"index {name}", lambda x, i: x[i], (table, wrapped)
        yield "bits", f"gather {name}", torch.gather, (table, 0, wide)
        yield "bits", f"bag sums {name}", bags, (table, index, weights, 0, -1)
        yield "bits", f"bag means {name}", bags, (table, index.int(), None, 1, 1)


def add_cases(dtype):
    for name, table, index, terms, wide in index_operands(dtype):
        yield "bits", f"put {name}", put, (table, index, terms)
        yield "bits", f"put columns {name}", put_columns, (table.T.contiguous(), index, terms.T)
        yield ("bits", f"embedding {name}", embedding_backward, (terms, index, len(table)))
        yield "atomic", f"add {name}", partial(torch.index_add, alpha=0.5), (table, 0, index, terms)
        yield "atomic", f"scatter {name}", torch.scatter_add, (table, 0, wide, terms)


def conv_backward(gradient, x, weight, steps, wanted):
    settings = *steps, False, [0, 0], x.shape[1], [wanted == 0, wanted == 1, False]
    return aten.convolution_backward(gradient, x, weight, None, *settings)[wanted]


def conv_cases(dtype):
    planes = [(3, 8, 15, 18)] + [(40, 48, 56, 56), (64, 96, 7, 7)] * (not IS_SMALL)
    lines = [(2, 40, 1, 301)] + [(2, 512, 1, 4096)] * (not IS_SMALL)
    squares = [((k, k), ([s, s], [k // 2] * 2, [1, 1])) for k in (3, 5, 7) for s in (1, 2)]
    others = [((3, 3), ([2, 2], [0, 0], [1, 1])), ((2, 3), ([2, 1], [1, 3], [1, 2]))]
    causal = [((1, k), ([1, 1], [0, k - 1], [1, 1])) for k in (3, 4, 31)]
    for shape, (taps, steps) in [*product(planes, squares + others), *product(lines, causal)]:
        channels = shape[1] * (2 if taps[0] == 2 else 1)
        x, weight = noise(dtype, *shape), noise(dtype, channels, 1, *taps)
        bias = noise(dtype, channels) if taps[1] == 3 else None
        forward, name = (x, weight, bias, *steps, shape[1]), f"{shape} {taps} {steps}"
        gradient = torch.randn_like(F.conv2d(*forward))
        yield "bits", f"conv {name}", F.conv2d, forward
        yield "bits", f"conv input {name}", conv_backward, (gradient, x, weight, steps, 0)
        yield "rounds", f"conv weight {name}", conv_backward, (gradient, x, weight, steps, 1)


def softmax_cases(dtype):
    larger = [(2, 32003, 64), (4, 19, 65536), (3, 700, 1001), (5000, 2, 24), (7, 3000, 3)]
    shapes = [(3, 19, 40), (2, 4500, 16), (5, 130, 7)] + larger * (not IS_SMALL)
    for shape, centre, name in product(shapes, (0, 100), ("softmax", "log_softmax")):
        x, gradient = noise(dtype, *shape, centre=centre), noise(dtype, *shape, centre=centre / 100)
        y = getattr(torch, name)(x.double(), 1).to(dtype)
        backward = getattr(aten, f"_{name}_backward_data")
        yield "rounds", f"{name} {shape} {centre}", getattr(torch, name), (x, 1)
        call = partial(lambda f, dy, y: f(dy, y, 1, y.dtype), backward)
        yield "rounds", f"{name} backward {shape} {centre}", call, (gradient, y)


def product_cases(dtype):
    larger = [(400_000, 3, 3, 1), (1, 600_000, 4, 4), (1200, 49, 32, 49), (24, 300, 100, 300)]
    sizes = [(700, 3, 5, 2), (1, 3001, 13, 8), (9, 49, 49, 32), (8, 70, 196, 34), (300, 5, 32, 12)]
    sizes += [(8, 260, 252, 196), (8, 130, 251, 199)]
    larger += [(1, 3000, 16, 8)]  # Under racecheck, cuBLAS's own kernel for this faults in stock.
    for (batch, m, k, n), flip in product(sizes + larger * (not IS_SMALL), range(4)):
        a = noise(dtype, batch, k, m).mT if flip & 1 else noise(dtype, batch, m, k)
        b = noise(dtype, batch, n, k).mT if flip & 2 else noise(dtype, batch, k, n)
        yield "rounds", f"bmm {batch} {m} {k} {n} {flip}", torch.bmm, (a, b)
    linear = noise(dtype, 50_000, 6), noise(dtype, 12, 6), noise(dtype, 12)
    yield "rounds", "linear", F.linear, linear


def widened(operand):
    return operand.double() if torch.is_tensor(operand) and operand.is_floating_point() else operand


def typical_error(result, reference):
    """A few common rows would decide a mean of squares, and their errors differ from run to run."""
    return float((result.double() - reference).abs().sqrt().mean() ** 2 / reference.abs().mean())


def results_of(call, operands):
    results = call(*operands)
    return results if isinstance(results, tuple) else [results]


def compare_all():
    answers = {}
    families = gather_cases, add_cases, conv_cases, softmax_cases, product_cases
    if IS_SMALL:
        families = [family for family in families if family.__name__.startswith(sys.argv[2])]
    for dtype, family in product([F32, BF16] if IS_SMALL else [F32, BF16, F16], families):
        for kind, name, call, operands in family(dtype):
            print(name, dtype, flush=True)
            first, results = digest(results_of(call, operands)), results_of(call, operands)
            second = digest(results)
            answer = {"kind": kind, "digest": second, "repeats": first == second}
            if kind != "bits":
                measure = typical_error if kind == "atomic" else error
                answer["error"] = measure(results[0], call(*map(widened, operands)))
            answers[f"{name} {dtype}"] = answer
    print(json.dumps(answers))


def fail_on_a_wrong_index(name):
    table, index, terms = noise(F32, 100, 4), ids(100, 5000, False), noise(F32, 5000, 4)
    call = {
        "gather": lambda: table.index_select(0, index),
        "add": lambda: table.index_add_(0, index, terms),
        "bags": lambda: bags(table, index, None, 1, -1),
    }[name]
    for _ in range(3):
        call()
        torch.cuda.synchronize()
    index[77] = 100
    try:
        call()
        torch.cuda.synchronize()
    except RuntimeError as failure:
        print(failure)


def pass_32_bits():
    """Every slice of each result must be what a small call gives."""
    count = 2**31 // 4096 + 64
    table, index = noise(BF16, 1000, 4096), ids(1000, count, False)
    rows = table.index_select(0, index)
    weight = noise(BF16, 4, 4)
    calls = [lambda x: x.view(-1, 4, 1024).softmax(1), lambda x: x.view(-1, 4) @ weight]
    assert torch.equal(rows[-64:], table[index[-64:]])
    for call in calls:
        expected = call(rows[-64:].clone())
        torch.testing.assert_close(call(rows)[-len(expected) :], expected)
    print("right")


if __name__ == "__main__":
    torch.backends.cudnn.enabled = False
    torch.manual_seed(0)
    if sys.argv[1:2] == ["wrong"]:
        fail_on_a_wrong_index(sys.argv[2])
    else:
        pass_32_bits() if sys.argv[1:] == ["huge"] else compare_all()
