"""Runs seeded random elementwise cases, and saves each output's whole storage and its kernels.

    python elementwise_cases.py COUNT [OUTPUT_FILE]

Inputs are random bits, so they hold NaN payloads, infinities and subnormals, with -0 and other
special values mixed in. Data reaches and leaves the GPU by memcpy, which Shunt does not touch.
"""

import contextlib
import math
import pickle
import random
import sys

import numpy as np
import torch

FLOATS = [torch.float32, torch.float16, torch.bfloat16]
MOVED = [*FLOATS, torch.uint8, torch.int8, torch.bool, torch.int16, torch.int32, torch.int64]
MOVED += [torch.float64, torch.complex64, torch.complex128]
FP8 = [torch.float8_e4m3fn, torch.float8_e5m2]
SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan, 1.0, -1.0, 1e-40, 6e-8, 65504.0, 3e38]
SIZES = [1, 2, 3, 4, 7, 8, 12, 16, 24, 31, 32, 49, 64, 65, 72, 100, 128, 196, 255, 256, 520, 1031]
NUMBERS = [0.3, -1.7, 2, 1e-3, -0.0, 1e30, math.inf]


def storage(rng, count, dtype):
    bits = np.random.default_rng(rng.getrandbits(32))
    data = torch.from_numpy(bits.integers(0, 256, count * dtype.itemsize, dtype=np.uint8))
    if dtype == torch.bool:
        data &= 1
    values = data.view(dtype)
    if dtype in FLOATS:
        ordinary = torch.from_numpy(bits.standard_normal(count, dtype=np.float32))
        special = torch.tensor(SPECIAL)[torch.from_numpy(bits.integers(0, len(SPECIAL), count))]
        pick = torch.from_numpy(bits.random(count))
        values = torch.where(pick < 0.6, ordinary.to(dtype), values)
        values = torch.where(pick < 0.1, special.to(dtype), values)
    return data.copy_(values.view(torch.uint8)).cuda().view(dtype)


class Case:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        rank = rng.choice([1, 2, 2, 3, 3, 3, 4, 4, 5, 7, 12])
        self.shape = [rng.choice(SIZES[8:]), *(rng.choice(SIZES) for _ in range(rank - 1))]
        while math.prod(self.shape) > 150_000:
            axis = rng.randrange(rank > 2 and 2, rank)
            if self.shape[axis] == 1:
                axis = rng.randrange(rank)
            self.shape[axis] = (self.shape[axis] + 1) // 2
        # Axes 0 and 1 stay long, so that either makes a fair contiguous axis.
        self.order = self.random_order(0 if rng.random() < 0.7 else min(1, rank - 1))
        self.tidy = rng.random() < 0.5
        self.described = []

    def random_order(self, innermost):
        others = [axis for axis in range(len(self.shape)) if axis != innermost]
        self.rng.shuffle(others)
        return [innermost, *others]

    def view(self, dtype, transposed=False, broadcast=False):
        """A view with the output's contiguous axis, or with another one."""
        rng = self.rng
        innermost = self.order[0]
        if transposed and len(self.shape) > 1:
            innermost = 1 - innermost
        strides = [0] * len(self.shape)
        span = 1
        for axis in (
            self.random_order(innermost) if rng.random() < 0.6 or transposed else self.order
        ):
            if broadcast and rng.random() < 0.4:
                continue
            strides[axis] = span
            span = span * self.shape[axis] + (0 if self.tidy else rng.choice([0, 0, 1, 3, 16]))
        offset = 0 if self.tidy else rng.choice([0, 1, 2, 3, 5, 16])
        self.described.append(f"{dtype} strides={strides} offset={offset}")
        last = sum((size - 1) * stride for size, stride in zip(self.shape, strides, strict=True))
        whole = storage(rng, offset + last + 1 + rng.choice([0, 19]), dtype)
        return whole.as_strided(self.shape, strides, offset)

    def output(self, dtype):
        order, self.random_order = self.order, lambda _: order
        out = self.view(dtype)
        del self.random_order
        return out

    def inputs(self, *dtypes):
        transposed = self.rng.randrange(-len(dtypes), len(dtypes))
        return [
            self.view(dtype, i == transposed, i != transposed and self.rng.random() < 0.3)
            for i, dtype in enumerate(dtypes)
        ]

    def floats(self, count):
        same = self.rng.random() < 0.5
        first = self.rng.choice(FLOATS)
        return [first if same else self.rng.choice(FLOATS) for _ in range(count)]

    def number(self):
        """A Python number, or a 0-dim tensor of any float type on either device."""
        value = self.rng.choice(NUMBERS)
        self.described.append(f"number={value}")
        if self.rng.random() < 0.5:
            return value
        dtype, device = self.rng.choice(FLOATS), self.rng.choice(["cpu", "cuda"])
        self.described.append(f"as {dtype} on {device}")
        return torch.tensor(value, dtype=torch.float64).to(dtype).to(device)


def copy(case):
    dtype = case.rng.choice(MOVED + FP8)
    return case.output(dtype).copy_(*case.inputs(dtype))


def cast(case):
    to, source = case.rng.sample(FLOATS, 2)
    return case.output(to).copy_(*case.inputs(source))


def negate(case):
    (dtype,) = case.floats(1)
    return torch.neg(*case.inputs(dtype), out=case.output(dtype))


def where(case):
    dtype = case.rng.choice(MOVED)
    return torch.where(*case.inputs(torch.bool, dtype, dtype), out=case.output(dtype))


def binary(function, *alphas):
    def run(case):
        out, *dtypes = case.floats(3)
        extra = {"alpha": case.rng.choice(alphas)} if alphas else {}
        form = case.rng.choice(["tensors", "tensors", "in place", "number right", "number left"])
        case.described.append(f"{form} {extra}")
        result = case.output(out)
        if form == "tensors":
            a, b = case.inputs(*dtypes)
        elif form == "in place":
            a, b = result, *case.inputs(dtypes[0])
        else:
            a, b = *case.inputs(dtypes[0]), case.number()
            if form == "number left":
                a, b = torch.as_tensor(b), a
        return function(a, b, **extra, out=result)

    return run


FUNCTIONS = {
    "copy": copy,
    "cast": cast,
    "negate": negate,
    "where": where,
    "add": binary(torch.add, 1, 1, 0.37),
    "subtract": binary(torch.sub, 1, 1, -2.1),
    "multiply": binary(torch.mul),
    "divide": binary(torch.div),
}


def run_case(seed):
    name = list(FUNCTIONS)[seed % len(FUNCTIONS)]
    case = Case(seed)
    out = FUNCTIONS[name](case)
    whole = torch.empty(0, dtype=torch.uint8, device="cuda").set_(out.untyped_storage())
    return {
        "function": name,
        "about": f"seed {seed}: {name} {case.shape} {'; '.join(case.described)}",
        "bytes": whole.cpu().numpy(),
    }


def main(count, output_file=None):
    torch.set_num_threads(1)
    activities = [torch.profiler.ProfilerActivity.CUDA]
    profile = torch.profiler.profile(activities=activities)
    results = []
    with profile if output_file else contextlib.nullcontext():
        for seed in range(int(count)):
            results.append(run_case(seed))
            torch.cuda._sleep(1)  # ends a case in the profile
        torch.cuda.synchronize()
    if not output_file:
        return
    remaining = iter(results)
    kernels = []
    for event in sorted(profile.events(), key=lambda event: event.time_range.start):
        if "spin_kernel" in event.name:
            next(remaining)["kernels"], kernels = kernels, []
        elif "_kernel" in event.name or event.name.startswith("shunt_"):
            kernels.append(event.name)
    with open(output_file, "wb") as file:
        pickle.dump(results, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
