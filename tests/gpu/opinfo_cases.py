"""Runs PyTorch's own operator samples and saves every result: opinfo_cases.py GROUP FILE."""

import hashlib
import itertools
import json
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
MOST_SAMPLES = 150  # of one operator and type


def samples(group):
    for op, dtype in itertools.product(op_db, [torch.float32, torch.float16, torch.bfloat16]):
        if op.name in GROUPS[group].split() and op.supports_dtype(dtype, "cuda"):
            torch.manual_seed(0)
            inputs = itertools.islice(op.reference_inputs("cuda", dtype), MOST_SAMPLES)
            for index, sample in enumerate(inputs):
                yield f"{op.full_name} {dtype} {index}", op, sample
                yield f"{op.full_name} {dtype} {index} strided", op, sample.noncontiguous()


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
    results = {name: measure(group, op, sample) for name, op, sample in samples(group)}
    Path(file).write_text(json.dumps(results))
