"""The recorded programs that have sums, norms, softmaxes, dropouts and concatenations.

A row has the types, the shapes of the inputs, and the program.
"""

import torch
import torch.nn.functional as F

F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
aten = torch.ops.aten


def rms_norm(x, weight):
    wide = x.float()
    return weight * (wide * (wide.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype)


def layer_norm_gradient(gradient, x, statistics, weight, wanted=(True, False, False)):
    gradients = aten.native_layer_norm_backward(
        -gradient, x, weight.shape, statistics, statistics, weight, weight, wanted
    )
    return gradients[0].add_(x), gradients[1:]


def gradients_in_one_pass(pairs, x, statistics, weight):
    gradients = aten.native_layer_norm_backward(
        pairs.view(BF16).float(),
        x,
        weight.shape,
        statistics,
        statistics,
        weight,
        weight,
        [True] * 3,
    )
    return gradients[0].add_(x), gradients[1:]


def rotary(x, cos, sin, turn):
    return x * cos + turn(x) * sin


def by_halves(x):
    first, second = x.chunk(2, -1)
    return torch.cat([-second, first], -1)


def interleaved(x):
    return torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)


def sum_between_steps(x, y):
    product = x * y
    return product.sum(0), product.add(x).neg_()


def ragged_norm(x, weight, bias):
    return F.layer_norm(x, weight.shape, weight, bias)


def batch_norm_and_more(x, y, weight, bias, mean, rstd):
    return aten.batch_norm_elemt(x, weight, bias, mean, rstd, 0).add_(y).relu_()


def of_sums(columns):
    return [F32, BF16], [(17, columns)] * 2, lambda x, y: (x * y).sum(-1).neg_()


def of_softmax(function, columns):
    return [F32, F16], [(5, columns)], lambda x: function(-x, -1).neg_()


def of_gradient(function):
    return [F32], [(5, 49)] * 2, lambda g, y: function(-g, -y.abs(), 1, g.dtype).neg_()


NORM_OPERANDS = [(130, 12), (130, 12), (130, 1), (12,)]
ROW_PROGRAMS = {
    **{f"sum, {columns} columns": of_sums(columns) for columns in (3, 49, 256)},
    **{f"softmax, {columns} columns": of_softmax(torch.softmax, columns) for columns in (7, 197)},
    "log-softmax, dense": of_softmax(torch.log_softmax, 64),
    "softmax's gradient, dense": of_gradient(aten._softmax_backward_data),
    "log-softmax's gradient, dense": of_gradient(aten._log_softmax_backward_data),
    "written-out RMS norm, dense": ([F32, BF16], [(17, 136), (136,)], rms_norm),
    "layer norm, plain": ([F32], [(9, 132)], lambda x: F.layer_norm(-x, [132]).neg_()),
    "layer norm, affine": (
        [F32],
        [(9, 132), (132,), (132,)],
        lambda x, *parameters: F.layer_norm(-x, [132], *parameters).neg_(),
    ),
    "layer norm's gradient, dense": ([F32], NORM_OPERANDS, layer_norm_gradient),
    "layer norm's gradients, around a bystander": (
        [F32],
        NORM_OPERANDS,
        lambda *inputs: layer_norm_gradient(*inputs, wanted=[True] * 3),
    ),
    "layer norm's gradients, in one pass": (
        [F32],
        [(130, 64), (130, 128), (130, 1), (128,)],
        gradients_in_one_pass,
    ),
    "column sums, between steps": ([F32, BF16], [(64, 32)] * 2, sum_between_steps),
    "column sums, of several blocks": ([F32], [(1024, 32)] * 2, lambda x, y: (x + y).sum(0)),
    **{
        f"column sums, after an add and a permute of {heads} heads": (
            [F32],
            [(5, 512, heads)] * 2,
            lambda x, y: (x + y).permute(2, 0, 1).sum(-1),
        )
        for heads in (7, 12)
    },
    "roll, dense": ([F32, BF16], [(6, 8, 16)] * 2, lambda x, y: x.roll(3, 1).mul_(y)),
    "ragged norm, affine": ([F32, BF16], [(9, 133), (133,), (133,)], ragged_norm),
    "batch norm, with an add and a ReLU": (
        [F32],
        [(2, 4, 4, 8)] * 2 + [(4,)] * 4,
        batch_norm_and_more,
    ),
    # The CPU has other random numbers, so this one keeps every element.
    "dropout, dense": ([F32, BF16], [(2048,)], lambda x: aten.native_dropout(-x, 1e-9, True)),
    **{
        f"rotary embedding, {name}": (
            [F32, BF16],
            [(2, 5, 4, 16), (5, 1, 16), (5, 1, 16)],
            lambda *inputs, turn=turn: rotary(*inputs, turn),
        )
        for name, turn in [("by halves", by_halves), ("interleaved", interleaved)]
    },
}
