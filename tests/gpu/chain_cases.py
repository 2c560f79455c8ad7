"""Runs seeded chains, and lone functions, on random layouts, and prints a digest of each.

python chain_cases.py COUNT
"""

import math
import sys
import zlib

import torch
from elementwise_cases import Case

LARGE = 2_200_000  # From about this many elements, a thread of the interpreter may take many quads.
TABLE_ELEMENTS = 16_000_003
FIRST_LARGE_SEED = 50  # A run with fewer cases stays quick under compute-sanitizer.


def inputs(case, *dtypes):
    """Unlike a map kernel, the interpreter takes any number of transposed inputs."""
    chance = case.rng.random
    return [case.view(dtype, chance() < 0.2, chance() < 0.3) for dtype in dtypes]


def masked_fill(case, dtype, _):
    return [case.output(dtype).masked_fill_(*inputs(case, torch.bool), -1.5)]


def fill(case, dtype, _):
    return [case.output(dtype).fill_(0.3)]


def compare(case, dtype, _):
    return [torch.lt(*inputs(case, dtype, dtype), out=case.output(torch.bool))]


def addcdiv(case, dtype, _):
    return [torch.addcdiv(*inputs(case, dtype, dtype, dtype), value=0.7, out=case.output(dtype))]


def gated(case, dtype, other):
    x, y, bias = inputs(case, dtype, dtype, other)
    kept, out = case.output(dtype), case.view(other, transposed=case.rng.random() < 0.3)
    torch.tanh(x * 0.5 + y, out=kept)
    return [kept, torch.add(kept * x, bias, out=out)]


def in_place(case, dtype, _):
    gradient, mask = inputs(case, dtype, torch.bool)
    mean, weight = case.output(dtype), case.output(dtype)
    mean.lerp_(gradient, 0.1)
    return [mean, weight.mul_(0.9).sub_(mean).masked_fill_(mask, 2)]


def picked(case, dtype, other):
    x, y = inputs(case, dtype, other)
    mask, out = case.output(torch.bool), case.output(dtype)
    torch.gt(x, 0.1, out=mask)
    return [mask, torch.where(mask, x, y.to(dtype), out=out)]


FUNCTIONS = [masked_fill, fill, compare, addcdiv, gated, in_place, picked]


def run_case(seed):
    function = FUNCTIONS[seed % len(FUNCTIONS)]
    case = Case(seed)
    if seed >= FIRST_LARGE_SEED and seed % 15 == 0:
        case.shape[0] *= LARGE // math.prod(case.shape) + 1
    digest = 0
    for out in function(case, *case.floats(2)):
        whole = torch.empty(0, dtype=torch.uint8, device="cuda").set_(out.untyped_storage())
        digest = zlib.crc32(whole.cpu().numpy(), digest)
    print(f"case {seed} {digest}: {function.__name__} {case.shape} {'; '.join(case.described)}")


def run_with_many_quads():
    """A long function on misaligned rows of bf16 is limited by the interpreter's instructions."""
    x = torch.rand(LARGE // 1000, 1002).to(torch.bfloat16).cuda()[:, 1:]
    for _ in range(2):
        digest = zlib.crc32(torch.sigmoid(x).cpu().view(torch.int16).numpy())
        print(f"case with many quads {digest}")


def run_with_a_table():
    """Every 16-bit input is there, and the last vector is not whole."""
    for dtype in torch.bfloat16, torch.float16:
        x = torch.arange(TABLE_ELEMENTS, device="cuda").to(torch.int16).view(dtype)
        for _ in range(4):
            y = (x**3).mul_(0.04).add_(x).mul_(0.8).tanh_().add_(1).mul_(x).mul_(0.5)
            print(f"case with a table {zlib.crc32(y.cpu().view(torch.int16).numpy())}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    run_with_many_quads()
    if "table" in sys.argv:
        run_with_a_table()
    for seed in range(int(sys.argv[1])):
        run_case(seed)
