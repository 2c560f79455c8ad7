"""Runs foreach ops, and prints a digest of each case's memory as JSON.

    python foreach_job.py [functors] [optimisers] [programs] [few_programs]

Functors and optimisers are warmed up until probation is over. They also report the kernels that
ran after that. Results stay on the GPU until the end, because each wait is long on a shared GPU.
"""

import json
import random
import sys
import zlib
from collections import Counter
from functools import cache, partial

import torch
from elementwise_cases import FLOATS, storage

DEVICE = "cuda"
# These have ragged ends, less than a vector, and more than one of PyTorch's chunks.
SIZES = [4096, 1, 1031, 3, 70001, 520]
WARM_ROUNDS = 3
POOL_ELEMENTS = 1 << 19
NUMBERS = [0.3, -1.7, 1.0, 0.9, 1e-8, 2.5]


def snapshot(tensors):
    return torch.cat([t.view(-1) for t in tensors if t.device.type == DEVICE]).view(torch.uint8)


def digests(snapshots):
    parts = torch.cat(list(snapshots.values())).cpu().split([len(s) for s in snapshots.values()])
    return {name: zlib.crc32(part.numpy()) for name, part in zip(snapshots, parts, strict=True)}


@cache
def pool(dtype):
    return storage(random.Random(0), POOL_ELEMENTS, dtype)


def special_values(rng, count, dtype):
    start = rng.randrange(POOL_ELEMENTS - count)
    return pool(dtype)[start : start + count].clone()


def views(flat, sizes, start=0):
    return list(flat[start : start + sum(sizes)].split(sizes))


def functor_calls():
    """Maps a name to an op and its arguments after the first list. y and z stand for lists, and
    `one` and `ones` for an element on the device and a list of such."""
    calls = [(op,) for op in ("sqrt", "rsqrt", "reciprocal", "abs", "sign", "neg")]
    for op in "add", "sub", "mul", "div", "maximum", "minimum":
        calls += [(op, 0.3), (op, NUMBERS), (op, "y")]
    calls += [(op, "y", {"alpha": -1.7}) for op in ("add", "sub")]
    calls += [("maximum", -0.0), ("minimum", 0.0), ("mul", "one"), ("div", "one")]
    calls += [("add", "one", {"alpha": 0.3})]
    for op in "addcmul", "addcdiv":
        calls += [(op, "y", "z", value) for value in (1, 0.3, NUMBERS)]
    calls += [("addcmul", "ones", "z", 0.3)]
    return calls + [("lerp", "y", weight) for weight in (0.1, 0.9, NUMBERS, "z")]


def functor_case(call, in_place, operands):
    """The second op reads the result, so that the two make a chain and the result is stored."""
    x, total = (views(operands[name].clone(), SIZES) for name in ("x", "total"))
    op, *arguments = (operands.get(a, a) if isinstance(a, str) else a for a in call)
    options = arguments.pop() if arguments and isinstance(arguments[-1], dict) else {}
    results = getattr(torch, f"_foreach_{op}{'_' * in_place}")(x, *arguments, **options)
    results = x if in_place else results
    torch._foreach_sub_(total, results, alpha=0.5)
    return [*results, *total]


def functor_cases():
    for dtype in FLOATS:
        rng = random.Random(1)
        x, y, z, total = (special_values(rng, sum(SIZES), dtype) for _ in range(4))
        ones = list(torch.tensor(NUMBERS, dtype=dtype).to(DEVICE))
        operands = {"x": x, "total": total, "y": views(y, SIZES), "one": ones[0], "ones": ones}
        operands["z"] = [tensor.clone() for tensor in views(z, SIZES)]
        for call in functor_calls():
            for in_place in False, True:
                yield f"{call} {in_place} {dtype}", partial(functor_case, call, in_place, operands)


OPTIMISERS = {
    "AdamW": partial(torch.optim.AdamW, eps=1e-4),
    "Adam": partial(torch.optim.Adam, eps=1e-4, weight_decay=0.1, amsgrad=True, maximize=True),
    "SGD": partial(torch.optim.SGD, momentum=0.9, dampening=0.1, weight_decay=0.01),
    "Nesterov": partial(torch.optim.SGD, momentum=0.9, nesterov=True, maximize=True),
    "RMSprop": partial(torch.optim.RMSprop, eps=1e-4, momentum=0.9, centered=True),
    "NAdam": partial(torch.optim.NAdam, eps=1e-4, weight_decay=0.1),
    "Adadelta": partial(torch.optim.Adadelta, eps=1e-4),
}


def optimiser_case(make, dtype, sizes):
    """Two groups of parameters, with gradients in one bucket, clipping and an average."""
    torch.manual_seed(0)
    parameters = [torch.randn(size, dtype=dtype, device=DEVICE) for size in sizes]
    averages = [torch.randn_like(parameter) for parameter in parameters]
    groups = [{"params": parameters[::2]}, {"params": parameters[1::2], "lr": 0.02}]
    optimiser = make(groups, lr=0.01)

    def step():
        bucket = torch.randn(sum(sizes) + 1, dtype=dtype, device=DEVICE)
        for parameter, gradient in zip(parameters, views(bucket, sizes, 1), strict=True):
            parameter.grad = gradient
        torch.nn.utils.clip_grad_norm_(parameters, 100.0)
        optimiser.step()
        torch._foreach_lerp_(averages, parameters, 0.01)
        state = [value for values in optimiser.state.values() for value in values.values()]
        return [*parameters, *averages, bucket, *state]

    for _ in range(4):
        step()
    return step


def optimiser_cases():
    for name, make in OPTIMISERS.items():
        for dtype in FLOATS:
            yield f"{name} {dtype}", optimiser_case(make, dtype, SIZES * 3)
    # The lists take several launches, which end inside tensors, at other places for each op.
    long_sizes = [*[777] * 130, 22_000_001, 5, *[64] * 70]
    yield "AdamW long", optimiser_case(OPTIMISERS["AdamW"], torch.bfloat16, long_sizes)


def run_cases(cases):
    cases = dict(cases)
    for _ in range(WARM_ROUNDS):
        for run in cases.values():
            run()
        torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        snapshots = {name: snapshot(run()) for name, run in cases.items()}
        torch.cuda.synchronize()
    kernels = Counter(event.name() for event in profile.profiler.kineto_results.events())
    return {"digests": digests(snapshots), "kernels": kernels}


class Program:
    """Random ops on lists that alias each other, with frees and cuts among them. Each list comes
    with the buffer that it views, because an op may not write what another of its lists reads."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.dtype = rng.choice(FLOATS)
        self.sizes = rng.choices([1, 7, 128, 128, 1031, 4096], k=rng.choice([1, 2, 3, 3, 6, 6, 70]))
        self.buffers = [special_values(rng, sum(self.sizes) + 8, self.dtype) for _ in range(4)]
        self.lists = [(views(buffer, self.sizes), id(buffer)) for buffer in self.buffers]
        self.calls = functor_calls()

    def add_alias(self):
        if self.rng.random() < 0.5:
            buffer = self.rng.choice(self.buffers)
            self.lists.append((views(buffer, self.sizes, self.rng.randrange(8)), id(buffer)))
        else:
            tensors, owner = self.rng.choice(self.lists)
            by_size = {size: [t for t in tensors if len(t) == size] for size in self.sizes}
            self.lists.append(([by_size[size].pop() for size in self.sizes], owner))

    def operand(self, name, target):
        rng = self.rng
        if name in ("y", "z"):
            tensors, owner = rng.choice([a for a in self.lists if a is target or a[1] != target[1]])
            if owner != target[1] and rng.random() < 0.1:
                return [tensors[self.sizes.index(size)] for size in self.sizes]
            return tensors
        if name in ("one", "ones"):
            one = rng.choice([b for b in self.buffers if id(b) != target[1]])[rng.randrange(8)]
            return one if name == "one" else [one] * len(self.sizes)
        return rng.choices(NUMBERS, k=len(self.sizes)) if isinstance(name, list) else name

    def apply(self):
        target = self.rng.choice(self.lists)
        op, *arguments = (self.operand(a, target) for a in self.rng.choice(self.calls))
        options = arguments.pop() if arguments and isinstance(arguments[-1], dict) else {}
        in_place = self.rng.random() < 0.6
        results = getattr(torch, f"_foreach_{op}{'_' * in_place}")(target[0], *arguments, **options)
        if not in_place:
            self.lists.append((list(results), object()))

    def free(self):
        if len(self.lists) > 2:
            self.lists.pop(self.rng.randrange(len(self.lists)))

    def scale_a_buffer(self):
        torch._foreach_mul_([self.rng.choice(self.buffers)], 0.75)

    def cut(self):
        torch.cuda.Event().record()

    def run(self):
        moves = [self.apply, self.free, self.add_alias, self.scale_a_buffer, self.cut]
        for move in self.rng.choices(moves, [30, 12, 2, 1, 1], k=self.rng.choice([5, 15, 60])):
            move()
        return snapshot([*self.buffers, *(t for tensors, _ in self.lists for t in tensors)])


def run_programs(count):
    """The waits let the verdicts of probation arrive."""
    snapshots = {}
    for seed in range(count):
        snapshots[seed] = Program(seed).run()
        if seed % 20 == 0:
            torch.cuda.synchronize()
    return {"digests": digests(snapshots)}


KINDS = {
    "functors": lambda: run_cases(functor_cases()),
    "optimisers": lambda: run_cases(optimiser_cases()),
    "programs": lambda: run_programs(400),
    "few_programs": lambda: run_programs(100),
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    print(json.dumps({kind: KINDS[kind]() for kind in sys.argv[1:]}))
