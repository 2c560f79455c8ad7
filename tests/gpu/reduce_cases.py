"""Seeded sums, norms, concatenations and rolls. Run as: reduce_cases.py RESULT.json GROUP...

A case that has one right answer is asserted here. The others report their error against float64,
and the places that are not finite, for comparison between stock and Shunt.
"""

import hashlib
import json
import math
import random
import sys
import threading

import torch

FLOATS = [torch.float32, torch.float16, torch.bfloat16]
aten = torch.ops.aten


def digest(tensor):
    return hashlib.sha256(tensor.cpu().contiguous().view(torch.uint8).numpy()).hexdigest()


def integers(dtype, *shape):
    return torch.randint(-3, 4, shape, device="cuda").to(dtype)


def noise(dtype, *shape):
    return torch.randn(shape, device="cuda").to(dtype)


def error(result, exact):
    return ((result.double() - exact).norm() / exact.norm()).item()


def assert_exact_sum(x, dims, **how):
    result = x.sum(dims, **how)
    expected = x.sum(dims, dtype=torch.float64).to(result.dtype)
    assert torch.equal(result, expected), (x.shape, x.stride(), x.storage_offset(), x.dtype, dims)


def random_view(dtype):
    """Any permutation and slicing of an array whose innermost axis is kept."""
    shape = [random.choice([2, 3, 7, 16, 33, 100, 513]) for _ in range(random.randint(1, 3))]
    while math.prod(shape) > 20000:
        shape[shape.index(max(shape))] //= 2
    shape.append(random.choice([2, 3, 8, 12, 31, 64, 96, 100, 264, 1031]))
    gap = random.choice([0, 0, 0, 1, 8])
    start = random.choice([0, gap])
    x = integers(dtype, *shape[:-1], shape[-1] + gap)[..., start : start + shape[-1]]
    order = random.sample(range(x.ndim), x.ndim)
    reduced = random.sample(range(x.ndim - 1), random.randint(1, x.ndim - 1))
    return x.permute(order), [order.index(axis) for axis in reduced]


def shapes():
    for index in range(300):
        x, dims = random_view(FLOATS[index % 3])
        assert_exact_sum(x, dims, dtype=random.choice([None, torch.float32]))
    for dtype in FLOATS:
        assert_exact_sum(integers(dtype, 40, 33, 49), (0, 2))
        assert_exact_sum(integers(dtype, 40, 33, 768), (0, 2))
        assert_exact_sum(integers(dtype, 70001, 264), 0)
        assert_exact_sum(integers(dtype, 9001, 1024)[:, :1021], 0)
        assert_exact_sum(integers(dtype, 40, 5, 700, 136), (0, 2))


def tails():
    for dtype in FLOATS:
        x = integers(dtype, 17000 * 1024)
        for rows in range(16000, 16270):
            assert_exact_sum(x[: rows * 1024].view(rows, 1024)[:, : 1024 - rows % 135], 0)
        for columns in range(2, 272):
            assert_exact_sum(x[: (1100 + columns) * columns].view(-1, columns), 0)
            assert_exact_sum(x[: 1400 * columns].view(7, 200, columns).permute(2, 0, 1), -1)


def several_launches():
    """Over 2 GiB, PyTorch hands the sums on from launch to launch."""
    for dtype in torch.float32, torch.bfloat16:
        x = torch.empty(4800, (1 << 19) // dtype.itemsize, dtype=dtype, device="cuda")[:, :2048]
        x.copy_(integers(dtype, *x.shape))
        assert_exact_sum(x, 0)
        torch.testing.assert_close(x.mean(0), x.double().mean(0).to(dtype))
        del x
        torch.cuda.empty_cache()


def layer_norm(x, weight, bias, gradient):
    width = x.shape[-1:]
    y, mean, rstd = torch.native_layer_norm(x, width, weight, bias, 1e-5)
    wanted = [True, weight is not None, bias is not None]
    grads = aten.native_layer_norm_backward(gradient, x, width, mean, rstd, weight, bias, wanted)
    return [y, mean, rstd, *(grad for grad in grads if grad is not None)]


def rms_norm(x, weight, gradient):
    y, rstd = aten._fused_rms_norm(x, x.shape[-1:], weight, 1e-6)
    grads = aten._fused_rms_norm_backward(gradient, x, x.shape[-1:], rstd, weight, [True] * 2)
    return [y, rstd, *grads]


def log_softmax(x, gradient):
    y = x.log_softmax(-1)
    return [y, torch._log_softmax_backward_data(gradient, y, -1, y.dtype)]


def rounded_cases(dtype, scale):
    """Each has enough results for its error to be a steady figure."""
    for rows, columns in (256, 4096), (16384, 768), (65536, 1024), (4099, 4097), (100352, 384):
        x = noise(dtype, rows // scale, columns)
        yield f"sum {rows}x{columns}", lambda x: [x.sum(0), (x.sign() + x).mean(0)], [x]
    for h in 12, 100, 1024:
        x = noise(dtype, 128 // scale, 600, h).permute(2, 0, 1)
        yield f"permuted {h}", lambda x: [x.sum(-1)], [x]
    for rows, columns in (30001, 96), (9000, 100), (8192, 768), (1025, 1028), (1024, 4096):
        x, gradient = (noise(dtype, rows // scale, columns) for _ in range(2))
        weight, bias = (noise(dtype, columns) for _ in range(2))
        yield f"layer {columns}", layer_norm, [x + 3, weight, bias, gradient]
        yield f"bare layer {columns}", layer_norm, [x, None, None, gradient]
        yield f"rms {columns}", rms_norm, [x, weight, gradient]
    for columns in 30522, 32000, 50257, 128257:
        x, gradient = (noise(dtype, 256 // scale, columns) for _ in range(2))
        yield f"log_softmax {columns}", log_softmax, [x * 3, gradient]


def accuracy():
    errors = {}
    for dtype in FLOATS:
        for name, function, inputs in rounded_cases(dtype, 1):
            results = function(*inputs)
            assert all(map(torch.equal, results, function(*inputs))), f"{name} is not repeatable"
            exact = function(*(None if x is None else x.double() for x in inputs))
            for index, pair in enumerate(zip(results, exact, strict=True)):
                errors[f"{name} {dtype} result {index}"] = error(*pair)
    return errors


def special_values():
    places = {}
    for dtype in FLOATS:
        for name, function, inputs in rounded_cases(dtype, 16):
            x = inputs[0]
            for value in [math.nan, math.inf, -math.inf] * 3:
                x[tuple(random.randrange(size) for size in x.shape)] = value
            x[..., 0, 1], x[..., 1, 1] = math.inf, -math.inf
            for index, y in enumerate(function(*inputs)):
                kinds = y.isnan() + 2 * y.isposinf() + 3 * y.isneginf()
                places[f"{name} {dtype} result {index}"] = digest(kinds.to(torch.uint8))
    return places


def ordered_bits():
    """Calls that keep PyTorch's order of addition. In f32 any other order shows."""
    bits = {}
    for dtype in FLOATS:
        for shape in (100352, 192), (16385, 768), (1023, 16392), (256, 40000), (256, 49, 768):
            x = noise(dtype, *shape)
            bits[f"sum {shape} {dtype}"] = digest(x.sum(-2, dtype=torch.float32))
            bits[f"mean {shape} {dtype}"] = digest(x.mean(-2))
        for columns in 4, 44, 96, 164, 384, 516, 1028, 2048, 2052, 4096:
            for rows in 50, 100, 200, 3001:
                x, gradient = (noise(dtype, rows, columns) for _ in range(2))
                weight, bias = (noise(dtype, columns) for _ in range(2))
                results = [
                    *layer_norm(x + 3, weight, bias, gradient),
                    *layer_norm(x, None, None, gradient),
                    *rms_norm(x, weight, gradient),
                ]
                for index, result in enumerate(results):
                    bits[f"norm {rows}x{columns} {dtype} result {index}"] = digest(result)
    bits["sum of pairs"] = digest(noise(torch.float32, 9000, 770).sum(0))
    return bits


def copies():
    for dtype in torch.uint8, torch.bfloat16, torch.float32, torch.int64, torch.complex128:

        def bits(*shape, dtype=dtype):
            raw = torch.randint(0, 256, (*shape[:-1], shape[-1] * dtype.itemsize))
            return raw.to(torch.uint8).view(dtype).cuda()

        channels_last = [bits(4, 9, 9, channels).permute(0, 3, 1, 2) for channels in (101, 33)]
        cases = [
            (torch.cat, [bits(3, 8, 50, 64), bits(3, 50, 8, 96).transpose(1, 2)[..., :64]], -1),
            (torch.cat, [bits(300, 256), bits(300, 128)], 1),
            (torch.cat, [bits(300, 255), bits(300, 131)], 1),
            (torch.cat, [bits(30001)[1:], bits(1)[1:], bits(20003)], 0),
            (torch.cat, channels_last, 1),
            (torch.stack, [bits(300, 200), bits(200, 300).t(), bits(300, 200)], 1),
        ]
        for function, pieces, dim in cases:
            expected = function([piece.cpu() for piece in pieces], dim)
            assert digest(function(pieces, dim)) == digest(expected), (dtype, function, dim)
        x = bits(4, 28, 28, 136)
        for shifts, dims in ((-3, 3), (1, 2)), (41, 3), (0, 0), (1001, ()):
            assert digest(x.roll(shifts, dims)) == digest(x.cpu().roll(shifts, dims))


def streams():
    """Split sums share no scratch, on streams of several threads or in a graph replayed beside."""
    inputs = [integers(torch.float32, 20000 + 64 * i, 512) for i in range(5)]
    expected = [x.double().sum(0).float() for x in inputs]
    inputs[0].sum(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = inputs[4].sum(0)
    sums = [[] for _ in inputs]

    def work(index):
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(200):
                if index == 4:
                    captured.zero_()
                    graph.replay()
                sums[index].append(captured.clone() if index == 4 else inputs[index].sum(0))

    torch.cuda.synchronize()
    threads = [threading.Thread(target=work, args=(index,)) for index in range(len(inputs))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    torch.cuda.synchronize()
    for results, right in zip(sums, expected, strict=True):
        assert len(results) == 200
        assert (torch.stack(results) == right).all()


def every_kernel():
    """Small enough for compute-sanitizer."""
    for dtype in FLOATS:
        for columns in 12, 96, 102, 263, 264, 518:
            assert_exact_sum(integers(dtype, 1501, columns), 0)
        assert_exact_sum(integers(dtype, 6801, 1024)[:, :1021], 0)
        assert_exact_sum(integers(dtype, 4096, 256), 0)
        assert_exact_sum(integers(dtype, 1024, 16384), 0)
        assert_exact_sum(integers(dtype, 5, 200, 12).permute(2, 0, 1), -1)
        for columns in 96, 100, 770, 772, 2048, 2052:
            x, gradient = (noise(dtype, 301, columns) for _ in range(2))
            layer_norm(x, noise(dtype, columns), noise(dtype, columns), gradient)
        for columns in 30522, 100003:
            log_softmax(noise(dtype, 3, columns), noise(dtype, 3, columns))
    torch.cuda.synchronize()


if __name__ == "__main__":
    random.seed(0)
    torch.manual_seed(0)
    with open(sys.argv[1], "w") as file:
        json.dump({group: globals()[group]() for group in sys.argv[2:]}, file)
