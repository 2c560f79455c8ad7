"""The programs that are recorded for fusion. A name is "group: function, layout, type".

A function alone on dense operands is left to PyTorch, so each is followed by an exact op that makes
a chain of it. The inputs are multiples of an eighth, which every type holds.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from row_cases import ROW_PROGRAMS
from torch.optim.adam import adam
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd
from torch.optim.swa_utils import get_ema_multi_avg_fn, get_swa_multi_avg_fn

F32, F16, BF16 = FLOATS = torch.float32, torch.float16, torch.bfloat16
aten = torch.ops.aten
PERIOD = 61


@dataclass
class Case:
    make_inputs: Callable
    call: Callable


def tensor(kind, seed, dtype, *shape):
    """`kind` is x for any number, p for a positive one, u for one from 0 to 1, b for a bool, and i
    for some infinities. Two seeds give some equal elements, and x includes zero."""
    steps = (torch.arange(math.prod(shape)) * (7 + 6 * seed) + 11 * seed) % PERIOD
    values = {"x": (steps - 30) / 8, "p": (steps + 1) / 8, "u": steps / 64, "b": steps % 3 == 0}
    values["i"] = values["x"] / (steps % 4)
    return values[kind].to(torch.bool if kind == "b" else dtype).reshape(shape).cuda()


# The dense length takes more than one block of PyTorch's widest kernel, and leaves a tail.
LAYOUTS = {
    "dense": lambda make, _: make(2084),
    "half aligned": lambda make, _: make(2086)[2:],
    "misaligned": lambda make, _: make(533)[1:],
    "strided": lambda make, seed: make(19, 36 + 4 * seed)[:, 4:32],
    "transposed": lambda make, seed: make(28, 19).T if seed % 2 else make(19, 28),
    "broadcast": lambda make, seed: make(*[(19, 28), (19, 1), (28,)][seed % 3]),
}


def operands(kinds, layout, *dtypes):
    """The types repeat if there are more operands."""
    return lambda: [
        LAYOUTS[layout](partial(tensor, kind, seed, dtypes[seed % len(dtypes)]), seed)
        for seed, kind in enumerate(kinds)
    ]


def chained(function):
    def call(*inputs):
        result = function(*inputs)
        return result.neg() if result.is_floating_point() else result.half()

    return call


def host(number):
    return torch.tensor(number)


COMPARISONS = torch.eq, torch.ne, torch.lt, torch.le, torch.gt, torch.ge
FUNCTIONS = {
    "add": ("xx", torch.add),
    "add with a factor": ("xx", partial(torch.add, alpha=3)),
    "subtract in place": ("xx", torch.Tensor.sub_),
    "add a scalar": ("x", lambda x: torch.add(x, 2.5, alpha=3)),
    "subtract from a scalar": ("x", lambda x: 2.5 - x),
    "multiply": ("xx", torch.mul),
    "multiply by a scalar": ("x", lambda x: x * 1.5),
    "divide": ("xp", torch.div),
    "divide by a scalar": ("x", lambda x: x / 8),
    "divide a scalar": ("p", lambda p: torch.div(host(1.5), p)),
    "negate": ("x", torch.neg),
    "reciprocal": ("p", torch.reciprocal),
    "abs": ("x", torch.abs),
    "square": ("x", lambda x: x**2),
    "cube": ("x", lambda x: x**3),
    "power -2": ("p", lambda p: p**-2),
    "power 1.5": ("p", lambda p: p**1.5),
    "sqrt": ("p", torch.sqrt),
    "rsqrt": ("p", torch.rsqrt),
    "exp": ("x", torch.exp),
    "log": ("p", torch.log),
    "sin": ("x", torch.sin),
    "cos": ("x", torch.cos),
    "tanh": ("x", torch.tanh),
    "tanh's gradient": ("xu", aten.tanh_backward),
    "sigmoid": ("x", torch.sigmoid),
    "sigmoid's gradient": ("xu", aten.sigmoid_backward),
    "GELU": ("x", F.gelu),
    "GELU's gradient": ("xx", aten.gelu_backward),
    "tanh GELU": ("x", partial(F.gelu, approximate="tanh")),
    "tanh GELU's gradient": ("xx", partial(aten.gelu_backward, approximate="tanh")),
    "SiLU": ("x", F.silu),
    "SiLU's gradient": ("xx", aten.silu_backward),
    "ReLU": ("x", torch.relu),
    "ReLU's gradient": ("xx", lambda gradient, x: aten.threshold_backward(gradient, x, 0)),
    "threshold": ("x", lambda x: F.threshold(x, 0.5, -2.25)),
    "clamp": ("x", lambda x: x.clamp(-1.5, 2.25)),
    "clamp from above": ("x", lambda x: x.clamp(max=0.75)),
    "clamp from below": ("x", lambda x: x.clamp(min=-0.75)),
    "maximum": ("xx", torch.maximum),
    "minimum": ("xx", torch.minimum),
    **{compare.__name__: ("xx", compare) for compare in COMPARISONS},
    **{f"{c.__name__} a scalar": ("x", partial(c, other=0.75)) for c in COMPARISONS},
    "isneginf": ("i", torch.isneginf),
    "where": ("bxx", torch.where),
    "masked fill": ("xb", lambda x, mask: x.masked_fill_(mask, -2.25)),
    "fill": ("x", lambda x: x.fill_(2.25)),
    "lerp": ("xx", lambda x, y: x.lerp(y, 0.25)),
    "lerp past half": ("xx", lambda x, y: x.lerp(y, 0.75)),
    "lerp by a tensor": ("xxu", torch.lerp),
    "addcmul": ("xxx", partial(torch.addcmul, value=-1.5)),
    "addcmul by one": ("xxx", torch.addcmul),
    "addcdiv": ("xxp", partial(torch.addcdiv, value=-1.5)),
    "dropout's gradient": ("xb", lambda x, mask: aten.native_dropout_backward(x, mask, 1.25)),
}
# These are the same kernels with other numbers, or rare ones, so one layout is enough.
DENSE_FUNCTIONS = {
    "scalar times": ("x", lambda x: torch.mul(host(1.5), x)),
    "scalar less than": ("x", lambda x: torch.lt(host(0.75), x)),
    "scalar equal to": ("x", lambda x: torch.eq(host(0.75), x)),
    "power 0.5": ("p", lambda p: p**0.5),
    "power 4": ("x", lambda x: x**4),
    "power of a scalar": ("x", lambda x: torch.pow(host(2.0), x)),
    "power by a tensor": ("pu", torch.pow),
    "clamp by tensors": ("xxp", torch.clamp),
    "ReLU6's gradient": ("xx", lambda gradient, x: aten.hardtanh_backward(gradient, x, 0, 2)),
    "isposinf": ("i", torch.isposinf),
    "logical and": ("xx", torch.logical_and),
    "logical not": ("x", torch.logical_not),
    "log1p": ("p", torch.log1p),
    "erf": ("x", torch.erf),
    "sign": ("x", torch.sign),
    "leaky ReLU": ("x", lambda x: F.leaky_relu(x, 0.25)),
    "leaky ReLU's gradient": ("xx", lambda g, x: aten.leaky_relu_backward(g, x, 0.25, False)),
    "softplus": ("x", lambda x: F.softplus(x, 0.5, 1.25)),
    "softplus's gradient": ("xx", lambda g, x: aten.softplus_backward(g, x, 0.5, 1.25)),
    "zero": ("x", torch.Tensor.zero_),
    "squared error": ("xx", lambda x, y: aten.mse_loss(x, y, 0)),
    "squared error's gradient": (
        "xxx",
        lambda g, *xy: aten.mse_loss_backward(g, *xy, 0, grad_input=g),
    ),
}
if torch.__version__ >= "2.7":
    DENSE_FUNCTIONS["addcmul by a scalar"] = "xx", lambda x, y: x.addcmul(y, host(0.75), value=-1.5)
BOOL_FUNCTIONS = {
    "and": ("bb", torch.bitwise_and),
    "or": ("bb", torch.bitwise_or),
    "xor": ("bb", torch.bitwise_xor),
    "not": ("b", torch.bitwise_not),
    "logical and": ("bb", torch.logical_and),
    "logical or": ("bb", torch.logical_or),
    "logical xor": ("bb", torch.logical_xor),
    "logical not": ("b", torch.logical_not),
    "lt": ("bb", torch.lt),
    "eq": ("bb", torch.eq),
    "multiply": ("bb", torch.mul),
    "add": ("bb", torch.add),
    "where": ("bbb", torch.where),
    "masked fill": ("bb", lambda x, mask: x.masked_fill_(mask, True)),
    "fill": ("b", lambda x: x.fill_(True)),
}
# Their kernels' names or parameters resemble those of a function above.
LOOK_ALIKES = {
    "floor divide": ("xp", partial(torch.div, rounding_mode="floor")),
    "truncating divide": ("xp", partial(torch.div, rounding_mode="trunc")),
    "remainder": ("xp", torch.remainder),
    "fmax": ("xx", torch.fmax),
    "expm1": ("x", torch.expm1),
    "log2": ("p", torch.log2),
    "log10": ("p", torch.log10),
    "tan": ("u", torch.tan),
    "atanh": ("u", torch.atanh),
    "asin": ("u", torch.asin),
    "acos": ("u", torch.acos),
    "sinh": ("x", torch.sinh),
    "cosh": ("x", torch.cosh),
    "signbit": ("x", torch.signbit),
    "hard sigmoid": ("x", F.hardsigmoid),
    "ELU": ("x", F.elu),
    "Mish": ("x", F.mish),
    "logit's gradient": ("xp", lambda gradient, p: aten.logit_backward(gradient, p, 0.125)),
}

CASES = {}


def add(group, name, layout, dtypes, make_inputs, call):
    types = " and ".join(str(dtype).removeprefix("torch.") for dtype in dtypes)
    CASES[f"{group}: {name}, {layout}, {types}"] = Case(make_inputs, call)


def add_functions(group, functions, layouts, *dtypes):
    for name, (kinds, function) in functions.items():
        for layout in layouts:
            add(group, name, layout, dtypes, operands(kinds, layout, *dtypes), chained(function))


def some(*names):
    return {name: FUNCTIONS[name] for name in names}


MAIN_LAYOUTS = "dense", "misaligned", "strided"
for dtype in FLOATS:
    add_functions("map", FUNCTIONS, MAIN_LAYOUTS, dtype)
    add_functions("map", DENSE_FUNCTIONS, ["dense"], dtype)
    add_functions("map", some("add", "lt", "where", "fill"), ["half aligned"], dtype)
    several = some("multiply", "masked fill", "GELU's gradient", "addcmul")
    add_functions("map", several, ["transposed", "broadcast"], dtype)
add_functions("map", BOOL_FUNCTIONS, MAIN_LAYOUTS, torch.bool)
for pair in (F32, BF16), (BF16, F32), (F16, BF16):
    mixed = some("add with a factor", "subtract in place", "multiply", "divide", "lt", "addcmul")
    add_functions("map", mixed, ["dense", "strided"], *pair)
for dtype in F32, BF16:
    add_functions("map", {"multiply by a mask": ("xb", torch.mul)}, ["dense", "strided"], dtype)
    add_functions("other", LOOK_ALIKES, ["dense"], dtype)
for source in *FLOATS, torch.bool:
    for result in *FLOATS, torch.bool:
        copy = ("b" if source == torch.bool else "x", lambda x, d=result: x.to(d, copy=True))
        name = f"copy to {str(result).removeprefix('torch.')}"
        add_functions(
            "map", {name: copy}, MAIN_LAYOUTS if source != result else ["strided"], source
        )
add_functions("other", some("add", "lt", "divide", "GELU"), ["dense"], torch.float64)
add_functions("other", some("add", "multiply", "lt", "abs", "ReLU"), ["dense"], torch.int32)


def gpt2_gelu(x):
    inner = math.sqrt(2.0 / math.pi) * (x + 0.044715 * torch.pow(x, 3.0))
    return 0.5 * x * (1.0 + torch.tanh(inner))


def with_gradient(function):
    def call(x, gradient):
        result = function(x.requires_grad_())
        return result, torch.autograd.grad(result, x, gradient)

    return call


def rms_norm_tail(x, weight, variance):
    return weight * (x.float() * torch.rsqrt(variance.float() + 1e-6)).to(x.dtype)


PROGRAMS = {
    "GPT-2's GELU": ("x", gpt2_gelu),
    "GPT-2's GELU and its gradient": ("xx", with_gradient(gpt2_gelu)),
    "clamp and its gradient": ("xx", with_gradient(lambda x: x.clamp(-1.5, 2.25) * 1.5)),
    "SwiGLU": ("xx", lambda gate, up: F.silu(gate) * up),
    "a masked copy": ("xb", lambda x, mask: (x * 1.5).masked_fill(mask, -2.25) + 1),
    "a sum into zeros": ("xx", lambda x, y: torch.zeros_like(x).add_(x).add_(y)),
}
for dtype in F32, BF16:
    for name, (kinds, program) in PROGRAMS.items():
        add("program", name, "dense", [dtype], operands(kinds, "dense", dtype), program)
    add(
        "program",
        "RMS norm",
        "broadcast",
        [dtype],
        operands("xxp", "broadcast", dtype),
        rms_norm_tail,
    )

for name, (dtypes, shapes, program) in ROW_PROGRAMS.items():
    for dtype in dtypes:
        how = [("x", seed, dtype, *shape) for seed, shape in enumerate(shapes)]
        add("rows", *name.split(", "), [dtype], lambda how=how: [tensor(*x) for x in how], program)


# PyTorch splits a long list between launches, and a tensor into chunks of 65,536. From 2.12 on, a
# launch with three lists takes 336 tensors.
LISTS = {"short": [37, 256, 130], "long": [8, 5] * 170, "chunked": [65_600, 24]}
FACTORS = [1.5, -0.25, 2.0]
FOREACH = {
    "add a scalar": ("x", "add", 2.5),
    "add scalars": ("x", "add", FACTORS),
    "add a list": ("xx", "add", {"alpha": 3}),
    "subtract a scalar": ("x", "sub", 2.5),
    "subtract a list": ("xx", "sub", {"alpha": 3}),
    "multiply by a scalar": ("x", "mul", 1.5),
    "multiply by scalars": ("x", "mul", FACTORS),
    "multiply by a list": ("xx", "mul"),
    "multiply by a tensor": ("xs", "mul"),
    "add a tensor": ("xs", "add", {"alpha": 3}),
    "divide by a scalar": ("x", "div", 8),
    "divide by scalars": ("x", "div", [8.0, -0.25, 2.0]),
    "divide by a list": ("xp", "div"),
    "divide by a tensor": ("xs", "div"),
    "sqrt": ("p", "sqrt"),
    "negate": ("x", "neg"),
    "reciprocal": ("p", "reciprocal"),
    "rsqrt": ("p", "rsqrt"),
    "abs": ("x", "abs"),
    "sign": ("x", "sign"),
    "maximum": ("xx", "maximum"),
    "minimum": ("xx", "minimum"),
    "clamp from above": ("x", "clamp_max", 0.75),
    "clamp from below": ("x", "clamp_min", -0.75),
    "lerp": ("xx", "lerp", 0.25),
    "lerp past half": ("xx", "lerp", 0.75),
    "lerp by scalars": ("xx", "lerp", [0.25, 0.75, 0.5]),
    "lerp by a list": ("xxu", "lerp"),
    "addcmul": ("xxx", "addcmul", -1.5),
    "addcmul by one": ("xxx", "addcmul"),
    "addcmul by scalars": ("xxx", "addcmul", FACTORS),
    "addcdiv": ("xxp", "addcdiv", -1.5),
    "addcdiv by scalars": ("xxp", "addcdiv", FACTORS),
    "copy": ("xx", "copy"),
    "zero": ("x", "zero"),
}
if torch.__version__ >= "2.11":
    FOREACH["addcmul by single numbers"] = "xnx", "addcmul", -1.5
    FOREACH["addcdiv by single numbers"] = "xnp", "addcdiv", -1.5
FOREACH_LOOK_ALIKES = {"exp": ("x", "exp"), "power": ("p", "pow", 1.5), "frac": ("x", "frac")}


def lists(kinds, layout, *dtypes):
    """The kind s is a single number in the GPU's memory, and n is one for each tensor."""

    def make(seed, kind):
        dtype = dtypes[seed % len(dtypes)]
        if kind == "s":
            return torch.tensor(0.25, dtype=dtype).cuda()
        if kind == "n":
            return [torch.tensor(factor, dtype=dtype).cuda() for factor in FACTORS]
        if layout == "misaligned":
            return [tensor(kind, seed, dtype, size + 1)[1:] for size in LISTS["short"]]
        return [tensor(kind, seed + i % 3, dtype, size) for i, size in enumerate(LISTS[layout])]

    return lambda: [make(seed, kind) for seed, kind in enumerate(kinds)]


def chained_foreach(operator, *more):
    keywords = more[0] if more and isinstance(more[0], dict) else {}

    def call(*inputs):
        results = operator(*inputs, *(() if keywords else more), **keywords) or inputs[0]
        torch._foreach_mul_(results, -2)
        return results

    return call


def add_foreach(group, functions, *dtypes):
    for name, (kinds, operator, *more) in functions.items():
        for suffix, words in ("_", " in place"), ("", ""):
            if function := getattr(torch, f"_foreach_{operator}{suffix}", None):
                call = chained_foreach(function, *more)
                add(group, name + words, "short", dtypes, lists(kinds, "short", *dtypes), call)


def adam_step(step, parameters, gradients, means, squares, maxima=None, **changes):
    settings = {"beta1": 0.9, "beta2": 0.999, "lr": 0.1, "eps": 0.02, "weight_decay": 0.25}
    settings |= {"amsgrad": bool(maxima), "maximize": False, "foreach": True}
    counts = [host(3.0 + i % 3) for i in range(len(parameters))]
    step(parameters, gradients, means, squares, maxima or [], counts, **settings | changes)


def sgd_step(parameters, gradients, momenta, **changes):
    settings = {"weight_decay": 0.25, "momentum": 0.9, "lr": 0.1, "dampening": 0, "foreach": True}
    sgd(
        parameters,
        gradients,
        momenta,
        **settings | {"nesterov": False, "maximize": False} | changes,
    )


def clipped_adamw(parameters, gradients, means, squares, norm):
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient
    torch.nn.utils.clip_grads_with_norm_(parameters, 0.1, norm, foreach=True)
    adam_step(adamw, parameters, gradients, means, squares)


OPTIMISERS = {
    "AdamW": ("xxxp", partial(adam_step, adamw)),
    "Adam": ("xxxp", partial(adam_step, adam)),
    "Adam with AMSGrad, maximising": ("xxxpp", partial(adam_step, adam, maximize=True)),
    "SGD with momentum": ("xxx", sgd_step),
    "SGD with Nesterov's momentum": ("xxx", partial(sgd_step, nesterov=True)),
    "clipping and AdamW": ("xxxps", clipped_adamw),
}
FOREACH_AVERAGES = {
    "moving average": ("xx", get_ema_multi_avg_fn(0.99), 3),
    "equal average": ("xx", get_swa_multi_avg_fn(), 3),
}
for dtype in FLOATS:
    add_foreach("foreach", FOREACH, dtype)
    for name, (kinds, step) in OPTIMISERS.items():
        add("optimiser", name, "short", [dtype], lists(kinds, "short", dtype), step)
    for name, (kinds, *call) in FOREACH_AVERAGES.items():
        add("foreach", name, "short", [dtype], lists(kinds, "short", dtype), chained_foreach(*call))
add_foreach("foreach", {"copy": FOREACH["copy"]}, BF16, F32)
add_foreach("foreach", {"copy": FOREACH["copy"]}, F32, BF16)
add_foreach("other", FOREACH_LOOK_ALIKES, F32)
add_foreach("other", {"add a list": FOREACH["add a list"]}, torch.float64)
for layout in "long", "chunked", "misaligned":
    add("optimiser", "AdamW", layout, [F32], lists("xxxp", layout, F32), OPTIMISERS["AdamW"][1])

# PyTorch keeps these kernels for 4 MiB and more, or 256 KiB if it can pack 16-bit elements.
LARGE_COPIES = {
    "transpose, packed": (BF16, (264, 520), lambda x: x[:, 8:].T),
    "transpose, in vectors": (F32, (1028, 1032), lambda x: x[:, 4:].T),
    "transpose, by elements": (F32, (1025, 1027), lambda x: x.T),
    "transpose, by halves": (F16, (1451, 1453), lambda x: x.T),
    "transposes, packed": (F16, (3, 5, 96, 104), lambda x: x.permute(1, 0, 3, 2)),
    "heads, in chunks": (F32, (2, 1028, 8, 68), lambda x: x[..., 4:].transpose(1, 2)),
}
if torch.__version__ >= "2.15":
    for name, (dtype, shape, view) in LARGE_COPIES.items():
        make_inputs = partial(lambda *how: [tensor("x", 0, *how)], dtype, *shape)
        call = chained(lambda x, view=view: view(x).contiguous())
        add("copy", *name.split(", "), [dtype], make_inputs, call)
