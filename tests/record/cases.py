"""The calls that are recorded. Each gets `t`, which makes a tensor without launching a kernel.

The numbers are small multiples of a quarter, so that the CPU and the GPU round alike.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch

F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
aten = torch.ops.aten


@dataclass
class Case:
    family: str | None  # None for a call that only resembles one that Shunt knows
    call: Callable
    tolerance: float = 0

    def run(self, device):
        seeds = itertools.count(1)

        def t(*shape, dtype=F32):
            steps = (torch.arange(math.prod(shape)) * 7 + 11 * next(seeds)) % 60
            values = steps % 3 == 0 if dtype == torch.bool else (2 * steps - 59) / 4
            return values.to(dtype).reshape(shape).to(device)

        results = self.call(t)
        return [results] if isinstance(results, torch.Tensor) else results


def norm_gradients(t, dtype, wanted):
    statistics = t(70, 1), t(70, 1)
    gradient, x, weight, bias = (t(*s, dtype=dtype) for s in [(70, 128)] * 2 + [(128,)] * 2)
    if not x.is_cuda:
        gradient, x, weight, bias = (tensor.float() for tensor in (gradient, x, weight, bias))
    results = aten.native_layer_norm_backward(gradient, x, [128], *statistics, weight, bias, wanted)
    return [result for result, is_wanted in zip(results, wanted, strict=True) if is_wanted]


def rms_norm(t, dtype, wanted=None):
    """The fused kernels exist only on the GPU."""
    x, weight, gradient = (t(*s, dtype=dtype) for s in [(70, 128), (128,), (70, 128)])
    rstd = t(70, 1)
    if x.is_cuda and wanted:
        results = aten._fused_rms_norm_backward(gradient, x, [128], rstd, weight, wanted)
        return results[wanted.index(True)]
    if x.is_cuda:
        return aten._fused_rms_norm(x, [128], weight, 1e-5)[0]
    x, weight, gradient = x.double(), weight.double(), gradient.double()
    if not wanted:
        return torch.rms_norm(x, [128], weight, 1e-5)
    if wanted[1]:
        return (gradient * x * rstd).sum(0)
    scaled = gradient * weight
    return rstd * (scaled - x * rstd**2 * (scaled * x).mean(1, keepdim=True))


def log_softmax_gradient(t, dtype):
    gradient, output = t(1, 30001, dtype=dtype), t(1, 30001, dtype=dtype)
    if not output.is_cuda:
        gradient, output, dtype = gradient.double(), output.double(), torch.float64
    return aten._log_softmax_backward_data(gradient, output, 1, dtype)


def typed_cases(d):
    def pair(t):
        return t(40, 36, dtype=d), t(36, 40, dtype=d).T

    def gaps(t):
        return t(40, 48, dtype=d)[:, 8:40]

    def mixed(t):
        return t(40, 36, dtype=d), t(40, 36, dtype=BF16 if d == F32 else F32)

    rounding = 1e-5 if d == F32 else 1e-2
    strided = {
        "permute": lambda t: t(6, 20, 12, dtype=d).permute(2, 0, 1).contiguous(),
        "add": lambda t: torch.add(*pair(t), alpha=3),
        "subtract": lambda t: torch.sub(*pair(t)),
        "add in place": lambda t: torch.Tensor.add_(*pair(t)),
        "multiply": lambda t: torch.mul(*pair(t)),
        "broadcast": lambda t: t(40, 32, dtype=d) * t(40, 1, dtype=d),
        "divide": lambda t: torch.div(*pair(t)),
        "negate": lambda t: -gaps(t),
        "where": lambda t: torch.where(t(40, 36, dtype=torch.bool), *pair(t)),
        "add a scalar": lambda t: torch.add(gaps(t), 2.5, alpha=3),
        "add to a scalar": lambda t: torch.add(torch.tensor(2.5), gaps(t), alpha=3),
        "multiply by a scalar": lambda t: gaps(t) * 1.5,
        "divide by a scalar": lambda t: gaps(t) / 8,
        "divide a scalar": lambda t: torch.tensor(1.5) / gaps(t),
        "cast": lambda t: gaps(t).to(BF16 if d == F32 else F32),
        "add mixed": lambda t: gaps(t) + t(32, dtype=F16 if d == F32 else F32),
    }
    unrolled = {
        "multiply mixed": lambda t: torch.mul(*mixed(t)),
        "add misaligned": lambda t: t(1441, dtype=d)[1:] + t(1440, dtype=d),
    }
    return {
        **{name: Case("strided_elementwise", call) for name, call in strided.items()},
        **{name: Case("unrolled_elementwise", call) for name, call in unrolled.items()},
        "sum columns": Case("sum", lambda t: t(70, 64, dtype=d).sum(0)),
        "sum rows": Case("sum", lambda t: t(7, 650, dtype=d).sum(1)),
        "sum in float": Case("sum", lambda t: t(3, 50, 32, dtype=d).sum(1, dtype=F32)),
        "mean": Case("sum", lambda t: t(64, 72, dtype=d).mean(0), rounding),
        "cat": Case("cat", lambda t: torch.cat([t(40, 24, dtype=d), gaps(t)], 1)),
        "cat aligned": Case("cat", lambda t: torch.cat([t(9, n, dtype=d) for n in (64, 0, 32)], 1)),
        "cat odd": Case("cat", lambda t: torch.cat([t(9, n, dtype=d) for n in (67, 33)], 1)),
        "cat channels last": Case(
            "cat", lambda t: torch.cat([t(2, 3, 5, n, dtype=d).movedim(3, 1) for n in (35, 41)], 1)
        ),
        "stack": Case("cat", lambda t: torch.stack([t(9, 67, dtype=d), t(9, 67, dtype=d)], 1)),
        "sum permuted": Case("sum", lambda t: t(5, 30, 16, dtype=d).permute(2, 0, 1).sum(2)),
        "sum two axes": Case("sum", lambda t: t(9, 6, 40, dtype=d).sum((0, 2))),
        "roll": Case("roll", lambda t: t(4, 14, 32, dtype=d).roll(3, 1)),
        "layer norm": Case(
            "layer_norm",
            lambda t: torch.layer_norm(t(9, 128, dtype=d), [128], t(128, dtype=d), t(128, dtype=d)),
            rounding,
        ),
        "layer norm's input gradient": Case(
            "layer_norm", lambda t: norm_gradients(t, d, [True, False, False]), rounding
        ),
        "layer norm's parameter gradients": Case(
            "norm_parameters", lambda t: norm_gradients(t, d, [False, True, True]), rounding
        ),
        "log softmax": Case("log_softmax", lambda t: t(1, 30001, dtype=d).log_softmax(1), rounding),
        "floor divide": Case(None, lambda t: torch.div(*pair(t), rounding_mode="floor")),
        "truncating divide": Case(None, lambda t: torch.div(*pair(t), rounding_mode="trunc")),
        "cast to integer": Case(None, lambda t: gaps(t).int()),
        "largest": Case(None, lambda t: t(70, 64, dtype=d).amax(0)),
        "sum without NaN": Case(None, lambda t: t(70, 64, dtype=d).nansum(0)),
        "softmax": Case(None, lambda t: t(1, 30001, dtype=d).softmax(1)),
    }


CASES = {
    f"{name}, {str(dtype).removeprefix('torch.')}": case
    for dtype in (F32, F16, BF16)
    for name, case in typed_cases(dtype).items()
}
CASES["cat, int8"] = Case(
    "cat", lambda t: torch.cat([t(9, n, dtype=torch.int8) for n in (67, 99)], 1)
)
CASES["log softmax's gradient"] = Case("log_softmax", lambda t: log_softmax_gradient(t, BF16), 1e-2)
if hasattr(aten, "_fused_rms_norm_backward"):
    CASES["RMS norm"] = Case("layer_norm", lambda t: rms_norm(t, BF16), 1e-2)
    CASES["RMS norm's input gradient"] = Case(
        "layer_norm", lambda t: rms_norm(t, F32, [True, False]), 1e-5
    )
    CASES["RMS norm's weight gradient"] = Case(
        "norm_parameters", lambda t: rms_norm(t, BF16, [False, True]), 1e-2
    )
for other in (torch.int8, torch.int64, torch.float64, torch.float8_e4m3fn):
    CASES[f"permute, {str(other).removeprefix('torch.')}"] = Case(
        "strided_elementwise", lambda t, d=other: t(36, 40, dtype=d).T.contiguous()
    )
CASES["cast, bfloat16 to float16"] = Case(
    "unrolled_elementwise", lambda t: t(1440, dtype=BF16).half()
)
for fp8 in (torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz):
    for source, result in [(F32, fp8), (BF16, fp8), (fp8, F32)]:
        CASES[f"cast, {source} to {result}".replace("torch.", "")] = Case(
            None, lambda t, s=source, r=result: t(40, 48, dtype=s)[:, :32].to(r)
        )
CASES["add integers"] = Case(None, lambda t: t(40, 1, dtype=torch.int32) + t(36, dtype=torch.int32))
