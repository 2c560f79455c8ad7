"""Prints what a build decides, so that `diff` shows whether a change has altered any decision.

    build/venv/bin/python tests/record/answers.py > before.txt

First come `shunt explain`'s answers to seeded ops under several settings, and then what becomes of
each recorded launch and program of every PyTorch release. It needs `make all standins`.
"""

import os
import random
import subprocess
import sys
from math import prod
from pathlib import Path

from replay import RELEASES

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"
OPS_OF_EACH_KIND = 1000
FLOATS = ["f32", "f16", "bf16"]
SETTINGS = [
    ("h100", {}),
    ("h200", {}),
    ("h100", {"SHUNT_MIN_BYTES": "0"}),
    ("h100", {"SHUNT_MIN_BYTES": "64K", "SHUNT_DISABLE": "reduce.tma,matmul.fold"}),
    ("h100", {"SHUNT_MODE": "exact"}),
    ("b200", {}),
    ("910b", {}),
    ("blackhole", {}),
]
draw = random.Random(15)


def extent(most_bits):
    size = round(2 ** draw.uniform(0, most_bits))
    unit = draw.choice([1, 1, 8, 64])
    return max(1, size // unit * unit or size)


def shape(rank):
    """From a few thousand elements to a few hundred million."""
    while True:
        sizes = [extent(16) for _ in range(rank)]
        if 1 << 12 <= prod(sizes) <= 1 << 28:
            return sizes


def joined(numbers, separator="x"):
    return separator.join(map(str, numbers))


def sometimes(share, *fields):
    return f" {draw.choice(fields)}" if draw.random() < share else ""


def permuted(rank):
    return f"shape={joined(shape(rank))} dims={joined(draw.sample(range(rank), rank), ',')}"


def permute():
    line = f"permute {permuted(draw.randint(2, 4))}"
    if draw.random() < 0.3:
        return f"{line} dtype={draw.choice(['u8', 'i16', 'f64', 'c128'])}"
    line += f" dtype={draw.choice(FLOATS)}" + sometimes(0.5, "fn=add", "fn=mul", "fn=neg")
    line += sometimes(0.3, "out_dtype=f32", "a_dtype=bf16") + sometimes(0.2, "a_offset=4")
    return line + sometimes(0.1, "piece=1", "overlap=partial", "out_offset=8")


def reduce():
    dtype = f"dtype={draw.choice(FLOATS)}"
    if draw.random() < 0.15:
        return f"reduce fn=affine shape={joined(shape(2))} dim=0 {dtype} order=32x1"
    if draw.random() < 0.6:
        order = sometimes(0.7, "order=4x1", "order=4x16", "order=16x1", "order=4x64", "order=1x1")
        return f"reduce shape={joined(shape(2))} dim=0 {dtype}{order}" + sometimes(0.1, "offset=8")
    axes = joined(sorted(draw.sample(range(3), draw.randint(1, 2))), ",")
    return f"reduce {permuted(3)} dim={axes} {dtype}" + sometimes(0.3, "fn=mean", "out_dtype=f32")


def norm():
    function = draw.choice(["layer", "rms", "log_softmax"])
    line = f"norm fn={function} shape={joined(shape(2))} dtype={draw.choice(FLOATS)}"
    return line + sometimes(0.5, "pass=backward") + sometimes(0.1, "offset=8")


def matmul():
    units = draw.choice([[1, 8, 128], [256]])
    m, k, n = (extent(6) * draw.choice(units) + draw.choice([0, 0, 0, 0, 1, 2]) for _ in "mkn")
    line = f"matmul m={m} k={k} n={n} dtype={draw.choice(['bf16', 'bf16', 'f16', 'f32'])}"
    if draw.random() < 0.25:
        return f"{line} batch={extent(8) + 1} b=0x{n}x1" + sometimes(0.2, "beta=1")
    line += sometimes(0.5, f"a=1x{m}", f"b=1x{k}") + " workspace=33554432"
    tile, split = draw.choice(["64x64", "128x128", "256x128"]), draw.choice([1, 1, 2, 3, 7])
    line += sometimes(0.7, f"cublas=130100 algorithm=66 tile={tile} cluster=2x1 split={split}")
    return line + sometimes(0.3, "bias=1", "beta=1", "no_split=1", "self_tuned=1", "no_scratch=1")


def agmm():
    m, k, n = (32 * extent(8) for _ in "mkn")
    return f"agmm m={m} k={k * 4} n={n} ring=4" + sometimes(0.3, "swiglu=1", "links=2")


def chain():
    inputs, steps = "abcd"[: draw.randint(1, 4)], ["neg:a"]
    for name in inputs[1:]:
        steps.append(f"{draw.choice(['add', 'mul', 'div'])}:{len(steps)}:{name}")
    for _ in range(draw.randint(0, 6)):
        steps.append(draw.choice(["tanh:{}", "mul:{}:s", "mul:{}:a", "sqrt:{}"]).format(len(steps)))
    rows, columns = shape(2)
    line = f"chain shape={rows}x{columns} dtype={draw.choice(FLOATS)} steps={joined(steps, ',')}"
    strides = "0x1", "1x0", f"1x{rows}", f"{columns + 8}x1"
    return line + sometimes(0.5, *(f"{inputs[-1]}={s}" for s in strides), "a_offset=4")


def print_answers():
    kinds = permute, reduce, norm, matmul, agmm, chain
    ops = [kind() for kind in kinds for _ in range(OPS_OF_EACH_KIND)]
    for device, variables in SETTINGS:
        command = [BUILD / "shunt", "explain", "--json", "--device", device, "-"]
        text = "\n".join(ops) + "\n"
        done = subprocess.run(command, input=text, env=variables, capture_output=True, text=True)
        for op, answer in zip(ops, done.stdout.splitlines(), strict=True):
            print(device, *variables.values(), op, answer)


def print_outcomes(module, library, **settings):
    program = f"import sys, {module}; release = sys.argv[1]\n"
    program += f"for case in {module}.replay(release).items(): print(release, case)"
    for release in RELEASES:
        for least_bytes in "0", "4K":
            variables = settings | {
                "LD_PRELOAD": str(BUILD / library),
                "PYTHONPATH": f"{HERE}:{HERE.parent / 'standin'}",
                "SHUNT_MIN_BYTES": least_bytes,
            }
            sys.stdout.flush()
            subprocess.run(
                [sys.executable, "-c", program, release], env=os.environ | variables, check=True
            )


if __name__ == "__main__":
    print_answers()
    print_outcomes("replay", "libshunt.so")
    print_outcomes("replay_chains", "faults/patient.so", TRUST_KERNELS="1")
