"""Runs PyTorch's own operator samples and saves every result: opinfo_cases.py GROUP FILE."""

import contextlib
import hashlib
import itertools
import json
import math
import sys
import types
import unittest
from pathlib import Path

import torch

# PyTorch's test helpers import this only for a base class, and its wheel does not bring it.
sys.modules.setdefault("expecttest", types.SimpleNamespace(TestCase=unittest.TestCase))
from torch.testing._internal.common_methods_invocations import op_db  # noqa: E402

GROUPS = {
    "elementwise": "clone contiguous to float half bfloat16 reshape flatten repeat tile cat stack "
    "roll permute_copy transpose_copy expand_copy add sub rsub mul div neg where",
    "rounding": "sum mean sum_to_size native_layer_norm nn.functional.rms_norm log_softmax "
    "mm bmm matmul addmm baddbmm einsum nn.functional.linear",
}
MOST_SAMPLES = 80  # of one operator and type
MOST_ELEMENTS = 100_000


def enlarged(sample, lay_out):
    """Most samples are a few elements wide, and no rule takes those. This stretches every axis that
    is not broadcast, and gives the first operand another layout."""
    scale = 7 if getattr(sample.input, "ndim", 0) <= 3 else 3

    def stretch(value):
        if not isinstance(value, torch.Tensor) or not value.ndim:
            return value
        repeats = [scale if size > 1 else 1 for size in value.shape]
        if value.numel() * math.prod(repeats) > MOST_ELEMENTS:
            raise OverflowError
        return value.repeat(repeats)

    larger = sample.transform(stretch)
    if getattr(larger.input, "ndim", 0):
        larger.input = lay_out(larger.input)
    return larger


def transposed(tensor):
    return tensor.movedim(-1, 0).contiguous().movedim(0, -1)


def with_gaps(tensor):
    return torch.nn.functional.pad(tensor, (1, 2))[..., 1:-2]


def samples(group):
    for op, dtype in itertools.product(op_db, [torch.float32, torch.float16, torch.bfloat16]):
        if op.name in GROUPS[group].split() and op.supports_dtype(dtype, "cuda"):
            torch.manual_seed(0)
            inputs = itertools.islice(op.reference_inputs("cuda", dtype), MOST_SAMPLES)
            for index, sample in enumerate(inputs):
                yield f"{op.full_name} {dtype} {index}", op, sample


def first_result(op, sample):
    result = op(sample.input, *sample.args, **sample.kwargs)
    return result[0] if isinstance(result, tuple) else result


def in_float64(value):
    if isinstance(value, torch.dtype):
        return torch.float64
    return value.double() if value.is_floating_point() else value


def measure(group, op, sample):
    """The result's bits, and where rounding may change, its error in units of the last place."""
    result = first_result(op, sample).cpu()
    packed = torch.empty(result.numel(), dtype=result.dtype).copy_(result.flatten())
    bits = hashlib.sha256(packed.view(torch.uint8).numpy()).hexdigest()
    if group == "elementwise" or not result.is_floating_point():
        return bits, None
    exact = first_result(op, sample.transform(in_float64)).cpu()
    finite = exact.isfinite()
    if not finite.any():
        return bits, None
    unit = torch.finfo(result.dtype).eps * max(exact[finite].abs().max().item(), 1)
    return bits, (result.double() - exact)[finite].abs().max().item() / unit


if __name__ == "__main__":
    group, file = sys.argv[1:]
    torch.set_num_threads(1)
    results = {}
    for name, op, sample in samples(group):
        results[name] = measure(group, op, sample)
        for lay_out in transposed, with_gaps:
            # A sample that names a shape among its arguments no longer fits.
            with contextlib.suppress(OverflowError, RuntimeError):
                results[f"{name} {lay_out.__name__}"] = measure(
                    group, op, enlarged(sample, lay_out)
                )
    Path(file).write_text(json.dumps(results))
