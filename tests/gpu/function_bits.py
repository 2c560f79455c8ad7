"""Compares each function's bits with stock PyTorch's, on the device, and saves what differs.

    python function_bits.py OUTPUT_FILE

It runs with the permute rules disabled, so a call that stays alone is PyTorch's own. The same call
with a `where` after it is a chain, and that `where` changes no bit. The profiler shows that each of
the two ran the kernels that it should.
"""

import functools
import itertools
import json
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import function_cases as cases
import torch

ROW = 1024
RANDOM_COUNT = 1 << 20
CHUNK = 1 << 27
ROUNDS = 5
BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32}
SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan, 1, -1, 0.3, 0.5, 1e-40, 6e-8, 65504, 3e38]
ALWAYS = torch.ones(1, dtype=torch.bool, device="cuda")


def bits(tensor):
    return tensor.view(BITS[tensor.itemsize])


@functools.cache
def ordinary(dtype, place):
    generator = torch.Generator().manual_seed(place)
    numbers = 3 * torch.randn(RANDOM_COUNT, generator=generator)
    return (numbers > 0 if dtype == torch.bool else numbers.to(dtype)).cuda()


@functools.cache
def extreme(dtype, place):
    """Half of the elements are ordinary, since division takes a path of its own for those. In the
    rest, each input in turn goes through every 16-bit pattern, among random bits and specials."""
    generator = torch.Generator().manual_seed(100 + place)
    numbers = ordinary(dtype, place).cpu()
    if dtype == torch.bool:
        return numbers.cuda()
    draw = functools.partial(torch.randint, size=(RANDOM_COUNT // 2,), generator=generator)
    raw = draw(-(2**31), 2**31).to(BITS[dtype.itemsize]).view(dtype)
    special = torch.tensor(SPECIAL).to(dtype)[draw(len(SPECIAL))]
    kind, front = draw(3), numbers[: RANDOM_COUNT // 2]
    bits(front).copy_(bits(special).where(kind == 0, bits(raw).where(kind == 1, bits(front))))
    if dtype.itemsize == 2:
        bits(front).view(-1, 65536)[place] = torch.arange(-32768, 32768)
    return numbers.cuda()


@functools.lru_cache(1)
def every_f32(first):
    return [torch.arange(first, first + CHUNK, device="cuda").int().view(torch.float32)]


# Each layout takes another of PyTorch's kernels, which were compiled apart. The copies move
# integers, which Shunt leaves alone.
LAYOUTS = {
    "dense": lambda new: new(RANDOM_COUNT).view(-1, ROW),
    "misaligned": lambda new: new(RANDOM_COUNT + 1)[1:].view(-1, ROW),
    "strided": lambda new: new(RANDOM_COUNT // ROW, ROW + 8)[:, :ROW],
}


def laid_out(numbers, layout, dtypes):
    tensors = []
    for place, dtype in enumerate(dtypes):
        tensors.append(LAYOUTS[layout](functools.partial(torch.empty, dtype=dtype, device="cuda")))
        bits(tensors[-1]).copy_(bits(numbers(dtype, place)).view(-1, ROW))
    return tensors


@dataclass
class Check:
    group: str
    name: str
    call: Callable
    make_inputs: Callable


def typed_cases():
    for dtype, (inputs, name, call) in itertools.product(cases.FLOATS, cases.UNARY + cases.OTHERS):
        yield str(dtype), name, call, [dtype if kind == "x" else torch.bool for kind in inputs]
    for inputs, name, call in cases.MASKS:
        yield str(torch.bool), name, call, [torch.bool] * len(inputs)
    for pair in itertools.permutations([*cases.FLOATS, torch.bool], 2):
        for _, name, call in cases.MIXED + cases.MIXED_FLOATS * (torch.bool not in pair):
            yield "mixed", name, call, pair


def random_checks(numbers):
    return [
        Check(
            group,
            f"{name} on {layout} {dtypes}",
            call,
            functools.partial(laid_out, numbers, layout, dtypes),
        )
        for group, name, call, dtypes in typed_cases()
        for layout in LAYOUTS
    ]


def exhaustive_checks():
    casts = [
        ("x", f"to {dtype}", lambda x, dtype=dtype: x.to(dtype))
        for dtype in (cases.F16, cases.BF16, torch.bool)
    ]
    return [
        Check("every f32", f"{name} from {first:#x}", call, functools.partial(every_f32, first))
        for first in range(0, 2**32, CHUNK)
        for _, name, call in cases.UNARY + casts
    ]


def mark():
    """Launches a kernel that ends any chain, and that the profiler's list can be cut at."""
    torch.cuda._sleep(1)


def both_results(check):
    first, second = check.make_inputs(), check.make_inputs()
    mark()
    stock = check.call(*first)
    mark()
    result = check.call(*second)
    result = torch.where(ALWAYS, result, result)
    mark()
    return bits(stock), bits(result)


def ran_as_meant(profile):
    """Says for each check whether its first call ran only PyTorch's kernels, and its second only
    Shunt's."""
    events = profile.profiler.kineto_results.events()
    on_device = [e for e in events if e.device_type() == torch.autograd.DeviceType.CUDA]
    parts = [set()]
    for event in sorted(on_device, key=lambda event: event.start_ns()):
        if "spin_kernel" in event.name():
            parts.append(set())
        elif "_kernel" in event.name() or event.name().startswith("shunt_"):
            parts[-1].add(event.name().startswith("shunt_"))
    return [(a, b) == ({False}, {True}) for a, b in zip(parts[1::3], parts[2::3], strict=True)]


def describe(check):
    stock, shunt = (result.flatten() for result in both_results(check))
    places = (stock != shunt).nonzero().flatten()
    columns = [*(bits(tensor).flatten() for tensor in check.make_inputs()), stock, shunt]
    lines = [f"{check.name}: {len(places)} differ; inputs, stock's result and Shunt's:"]
    for place in places[:3]:
        lines.append(" ".join(f"{c[place].item() % 256**c.itemsize:#x}" for c in columns))
    return "\n    ".join(lines)


def run(checks):
    """Returns the checks that differ, and those that never ran as meant. A check is repeated if its
    kernel was still on probation, or if a pause of the host cut its chain."""
    differing = []
    for _ in range(ROUNDS):
        if not checks:
            break
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            flags = [torch.ne(*both_results(check)).any() for check in checks]
            flags = torch.stack(flags).tolist()
        differing += itertools.compress(checks, flags)
        ran = ran_as_meant(profile)
        checks = [check for check, done in zip(checks, ran, strict=True) if not done]
    return differing, checks


def summarise(checks):
    differing, unfused = run(checks)
    results = {check.group: {"checks": 0, "differing": [], "unfused": []} for check in checks}
    for check in checks:
        results[check.group]["checks"] += 1
    for check in differing[:200]:
        results[check.group]["differing"].append(describe(check))
    for check in unfused:
        results[check.group]["unfused"].append(check.name)
    return results


def main(output):
    torch.set_num_threads(1)
    # Probation stops a kernel at its first difference, so it is passed on ordinary numbers.
    for check in random_checks(ordinary):
        both_results(check)
    results = {}
    for checks in random_checks(extreme), exhaustive_checks():
        results |= summarise(checks)
        Path(output).write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main(sys.argv[1])
