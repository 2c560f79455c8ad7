"""The chains that chains.py times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

aten = torch.ops.aten

Results = tuple[Tensor, ...]
HEADS = 16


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
        "f32_row": lambda: noise(columns).float(),
        "f32_column": lambda: noise(rows, 1).float(),
        "table": lambda: noise(rows // HEADS, 1, columns).float(),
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


def rms_norm(x: Tensor, weight: Tensor) -> Results:
    def normalised(wide: Tensor) -> Tensor:
        return wide * (wide.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt()

    return (weight * normalised(x.float()).to(x.dtype),)


def rms_norm_gradient(gradient: Tensor, x: Tensor, scale: Tensor, weight: Tensor) -> Results:
    def of_input(weighted: Tensor) -> Tensor:
        slope = (weighted * x).sum(-1, keepdim=True) * scale**3
        return weighted * scale - slope / x.shape[-1] * x

    return (of_input(gradient * weight),)


def residual_layer_norm(branch: Tensor, x: Tensor, weight: Tensor) -> Results:
    hidden = x + branch
    return hidden, F.layer_norm(hidden, weight.shape, weight, weight).to(branch.dtype)


def layer_norm_gradient(gradient: Tensor, x: Tensor, rstd: Tensor, weight: Tensor) -> Results:
    def of_input(wide: Tensor) -> Tensor:
        wanted = [True, False, False]
        return aten.native_layer_norm_backward(
            wide, x, weight.shape, rstd, rstd, weight, None, wanted
        )[0]

    residual = of_input(gradient.float()).add_(x)
    return residual, residual.to(gradient.dtype)


def layer_norm_gradients(
    gradient: Tensor, x: Tensor, residual: Tensor, rstd: Tensor, weight: Tensor
) -> Results:
    of_input, *others = aten.native_layer_norm_backward(
        gradient.float(), x, weight.shape, rstd, rstd, weight, weight, [True] * 3
    )
    return of_input.add_(residual), *others


def attention(scores: Tensor, bias: Tensor) -> Results:
    shares = (scores + bias).softmax(-1, dtype=torch.float32)
    return shares, shares.to(scores.dtype)


def attention_gradient(gradient: Tensor, shares: Tensor) -> Results:
    return (
        aten._softmax_backward_data(gradient.float(), shares, 1, shares.dtype).to(gradient.dtype),
    )


def dropout_and_residual(x: Tensor, y: Tensor) -> Results:
    dropped, mask = aten.native_dropout(x, 0.1, True)
    return dropped.add_(y), mask


def rotary(x: Tensor, cos: Tensor, sin: Tensor, turn: Callable[[Tensor], Tensor]) -> Results:
    heads = x.view(-1, HEADS, x.shape[-1])
    return ((heads * cos + turn(heads) * sin).to(x.dtype),)


def by_halves(x: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return torch.cat([-second, first], -1)


def interleaved(x: Tensor) -> Tensor:
    return torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)


def position_bias_gradient(x: Tensor, y: Tensor) -> Results:
    """The rows are 32 images of HEADS heads each, and the result has the heads last."""
    return ((x + y).view(32, HEADS, -1).permute(0, 2, 1).sum(0),)


def bias_gradient(gradient: Tensor, x: Tensor) -> Results:
    inner = aten.gelu_backward(gradient, x)
    return inner, inner.sum(0)


def shifted_window(x: Tensor, y: Tensor) -> Results:
    return (x.view(-1, 16, x.shape[-1]).roll(3, 1).add_(y.view(-1, 16, x.shape[-1])),)


def layer_norm_alone_gradient(gradient: Tensor, x: Tensor, rstd: Tensor, weight: Tensor) -> Results:
    operands = gradient, x, weight.shape, rstd, rstd, weight, weight
    return tuple(aten.native_layer_norm_backward(*operands, [True] * 3))


ROW_CHAINS = {
    "add, permute, sum": Chain(position_bias_gradient, "dense dense"),
    "GELU's gradient, bias sum": Chain(bias_gradient, "dense dense"),
    "roll, residual": Chain(shifted_window, "dense dense"),
    "layer norm alone": Chain(lambda x, w: (F.layer_norm(x, w.shape, w, w),), "dense row"),
    "its three gradients": Chain(layer_norm_alone_gradient, "dense dense f32_column row"),
    "RMS norm": Chain(rms_norm, "dense row"),
    "RMS norm's gradient": Chain(rms_norm_gradient, "dense f32 f32_column f32_row"),
    "residual, layer norm, cast": Chain(residual_layer_norm, "dense f32 f32_row"),
    "layer norm's gradient": Chain(layer_norm_gradient, "dense f32 f32_column f32_row"),
    "cast, all gradients, add": Chain(layer_norm_gradients, "dense f32 f32 f32_column f32_row"),
    "bias, softmax, cast": Chain(attention, "dense row"),
    "softmax's gradient": Chain(attention_gradient, "dense f32"),
    "dot products": Chain(lambda x, y: ((x * y).sum(-1),), "dense dense"),
    "sum alone": Chain(lambda x: (x.sum(-1),), "dense"),
    "softmax alone": Chain(lambda x: (x.softmax(-1),), "dense"),
    "dropout, residual": Chain(dropout_and_residual, "dense dense"),
    "rotary, by halves": Chain(partial(rotary, turn=by_halves), "dense table table"),
    "rotary, interleaved": Chain(partial(rotary, turn=interleaved), "dense table table"),
}
