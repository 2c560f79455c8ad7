"""Runs batch and group norms on seeded data, and prints each result's error against float64 and a
digest of its bits. With the argument `small` it runs only the small shapes."""

import hashlib
import json
import os
import sys
from itertools import product

import torch
from torch.nn import functional

DEVICE = os.environ.get("CASES_DEVICE", "cuda")
F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
SMALL_SHAPES = [(32, 64, 7, 7), (8, 40, 14, 14), (6, 8, 35, 35)]
SHAPES = SMALL_SHAPES + [(16, 64, 56, 56)] * (sys.argv[1:] != ["small"] and DEVICE == "cuda")
LAYOUTS = {"first": torch.contiguous_format, "last": torch.channels_last}
EPSILON = 1e-5


def batch_norm(x, gradient, weight, bias, training=True):
    x, weight, bias = (tensor.detach().requires_grad_() for tensor in (x, weight, bias))
    mean, variance = torch.zeros_like(weight), torch.ones_like(weight)
    y = functional.batch_norm(x, mean, variance, weight, bias, training, 0.5, EPSILON)
    return y, mean, variance, *torch.autograd.grad(y, (x, weight, bias), gradient)


def frozen_batch_norm(*operands):
    return batch_norm(*operands, training=False)


def group_norm(x, gradient, weight, bias):
    x, weight, bias = (tensor.to(x.dtype).detach().requires_grad_() for tensor in (x, weight, bias))
    y = functional.group_norm(x, 8, weight, bias, EPSILON)
    return y, *torch.autograd.grad(y, (x, weight, bias), gradient)


def elementwise(x, gradient, weight, bias):
    """With the statistics given, the forward pass must have stock's bits. So must the input's
    gradient with channels last, if its sums are exact in any order: here each has one term."""
    mean, rstd = bias.float().round(), weight.float().abs() + 0.5
    y = torch.batch_norm_elemt(x, weight, bias, mean, rstd, EPSILON)
    if x.is_contiguous():
        return [y]
    lone = torch.zeros_like(gradient)
    lone[0, :, 0, 0] = 3
    x = x.clone()
    x[0, :, 0, 0] = mean + 5
    operands = lone, x, weight, None, None, mean, rstd, True, EPSILON, [True, False, False]
    return y, torch.ops.aten.native_batch_norm_backward(*operands)[0]


def digest(tensors):
    data = (tensor.detach().contiguous().view(torch.uint8).cpu().numpy() for tensor in tensors)
    return hashlib.sha256(b"".join(array.tobytes() for array in data)).hexdigest()


def error(result, reference):
    """Returns the root mean square error, in units of the reference's own."""
    scale = reference.square().mean().sqrt().clamp(min=1e-30)
    return float((result.detach().double() - reference).square().mean().sqrt() / scale)


def main():
    torch.backends.cudnn.enabled = False
    torch.manual_seed(0)
    errors, digests, exact, repeats = {}, {}, {}, True
    kinds = (F32, F32, 0), (F32, F32, 1000), (BF16, F32, 0), (F16, F16, 3)
    for shape, layout, (dtype, weight_dtype, centre) in product(SHAPES, LAYOUTS, kinds):
        x, gradient = torch.randn(2, *shape, device=DEVICE)
        tensors = (t.to(dtype, memory_format=LAYOUTS[layout]) for t in (x + centre, gradient))
        weights = torch.randn(2, shape[1], device=DEVICE).to(dtype).to(weight_dtype)
        operands = *tensors, *weights
        case = f"{shape}, channels {layout}, {dtype}, mean {centre}"
        for call in batch_norm, frozen_batch_norm, group_norm:
            name, results = f"{call.__name__} {case}", call(*operands)
            references = call(*(operand.double() for operand in operands))
            errors[name] = [error(r, e.detach()) for r, e in zip(results, references, strict=True)]
            digests[name] = digest(results)
            repeats &= digest(call(*operands)) == digests[name]
        if DEVICE == "cuda":
            exact[case] = [digest([result]) for result in elementwise(*operands)]
    print(json.dumps({"errors": errors, "digests": digests, "exact": exact, "repeats": repeats}))


if __name__ == "__main__":
    main()
