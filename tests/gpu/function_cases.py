"""Lists a call of PyTorch's for each function that Shunt computes, with several scalars.

A case's first letters are its inputs: x is a float, and m a mask. No case multiplies or
divides a scalar of 0: results that are all zeros never end a kernel's probation.
"""

import math
from functools import partial

import torch
import torch.nn.functional as F

aten = torch.ops.aten
FLOATS = F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
COMPARISONS = torch.eq, torch.ne, torch.lt, torch.le, torch.gt, torch.ge
NUMBERS = 0.3, 1, -0.0, 1e-10, -math.inf


def plain(inputs, *calls):
    return [(inputs, call.__name__, call) for call in calls]


def each(inputs, name, call, *scalars):
    """The call takes a scalar, or a tuple of them, before its inputs."""
    return [(inputs, f"{name} {scalar}", partial(call, scalar)) for scalar in scalars]


def compare_to(compare):
    return each("x", compare.__name__, lambda s, x: compare(x, s), 0.3, -0.0)


def clamp(limits, x):
    return x.clamp(*limits)


def mse_backward(reduction, x, y, gradient):
    return aten.mse_loss_backward(gradient, x, y, reduction, grad_input=torch.empty_like(x))


# Every f32 input is tried on these.
UNARY = [
    *plain("x", torch.neg, torch.abs, torch.sign, torch.reciprocal, torch.sqrt, torch.rsqrt),
    *plain("x", torch.exp, torch.log, torch.log1p, torch.erf, torch.sin, torch.cos, torch.tanh),
    *plain("x", torch.sigmoid, torch.relu, F.silu, F.gelu),
    *plain("x", torch.isneginf, torch.isposinf, torch.logical_not),
    ("x", "tanh gelu", partial(F.gelu, approximate="tanh")),
    *each("x", "pow", lambda s, x: x**s, 2, 3, -2, 1.7),
    *each("x", "add", lambda st, x: x.add(st[0], alpha=st[1]), (0.3, 0.7)),
    *each("x", "rsub", lambda st, x: torch.rsub(x, st[0], alpha=st[1]), (0.3, 0.7)),
    *each("x", "mul", lambda s, x: x * s, 0.3),
    *each("x", "div", lambda s, x: x / s, 0.3),
    *each("x", "scalar over", lambda s, x: torch.div(torch.tensor(s), x), 0.3),
    *each("x", "clamp", clamp, (-0.3, 0.7)),
    *each("x", "leaky_relu", lambda s, x: F.leaky_relu(x, s), 0.1),
    *each("x", "softplus", lambda st, x: F.softplus(x, *st), (1.3, 20)),
    *(case for compare in COMPARISONS for case in compare_to(compare)[:1]),
]

OTHERS = [
    *each("x", "pow", lambda s, x: x**s, -5, 4, 0.1, math.inf),
    *each("x", "add", lambda s, x: x + s, *NUMBERS),
    *each("x", "mul", lambda s, x: x * s, 1, 1e-10, -math.inf),
    *each("x", "scalar over", lambda s, x: torch.div(torch.tensor(s), x), 1.0, -math.inf),
    *each("x", "clamp", clamp, (-0.0, None), (None, -0.0), (None, 0), (1e-10, 6), (0.7, 0.3)),
    *each("x", "softplus", lambda st, x: F.softplus(x, *st), (1, 2)),
    *each("x", "threshold", lambda st, x: F.threshold(x, *st), (0.3, -0.7), (0, math.nan)),
    *each("x", "fill", lambda s, x: x.fill_(s), *NUMBERS, math.nan, -math.nan),
    *(case for compare in COMPARISONS for case in compare_to(compare)[1:]),
    *plain("xx", torch.mul, torch.div, torch.maximum, torch.minimum, *COMPARISONS),
    *plain("xx", torch.logical_and, torch.logical_or),
    *plain("xx", aten.tanh_backward, aten.sigmoid_backward, aten.silu_backward, aten.gelu_backward),
    ("xx", "tanh gelu_backward", partial(aten.gelu_backward, approximate="tanh")),
    ("xx", "mse_loss", partial(F.mse_loss, reduction="none")),
    *each("xx", "add", lambda s, x, y: x.add(y, alpha=s), 1, -1, 0.3, 0),
    *each("xx", "lerp", lambda s, x, y: x.lerp(y, s), 0.1, 0.5, -0.9, 1),
    *each("xx", "relu backward", lambda s, g, x: aten.threshold_backward(g, x, s), 0, 0.3),
    *each("xx", "leaky backward", lambda s, *gx: aten.leaky_relu_backward(*gx, s, False), 0.1),
    *each("xx", "hardtanh backward", lambda st, *gx: aten.hardtanh_backward(*gx, *st), (-0.3, 1)),
    *each("xx", "softplus backward", lambda st, *gx: aten.softplus_backward(*gx, *st), (1.3, 5)),
    *each("xm", "masked_fill", lambda s, x, m: x.masked_fill_(m, s), *NUMBERS, -math.nan),
    *each("xm", "dropout backward", lambda s, *gm: aten.native_dropout_backward(*gm, s), 1.1, 1),
    *plain("mxx", torch.where),
    *plain("xxx", torch.lerp),
    *each("xxx", "addcmul", lambda s, *xyz: torch.addcmul(*xyz, value=s), 1, -0.3, 0),
    *each("xxx", "addcdiv", lambda s, *xyz: torch.addcdiv(*xyz, value=s), 1, -0.3, 0),
    *each("xxx", "mse backward", mse_backward, 0, 1),
]

MASKS = [
    *plain("m", torch.logical_not, torch.bitwise_not),
    *each("m", "fill", lambda s, m: m.fill_(s), True, False),
    *each("m", "eq", lambda s, m: m == s, True),
    *each("m", "gt", lambda s, m: m > s, False),
    *plain("mm", torch.logical_and, torch.logical_or, torch.logical_xor, torch.mul, *COMPARISONS),
    *plain("mm", torch.bitwise_and, torch.bitwise_or, torch.bitwise_xor),
    *each("mm", "masked_fill", lambda s, x, m: x.masked_fill_(m, s), True, False),
    *plain("mmm", torch.where),
]

# These are tried on each pair of different types. In place, the result is cast too.
MIXED = [
    ("xx", "copy_", torch.Tensor.copy_),
    *plain("xx", torch.add, torch.mul, torch.div, torch.maximum, torch.lt, torch.ne),
]
MIXED_FLOATS = [
    *plain("xx", torch.Tensor.add_, torch.Tensor.mul_, torch.Tensor.ge_),
    ("xx", "addcmul", lambda x, y: torch.addcmul(x, x, y, value=0.3)),
]
