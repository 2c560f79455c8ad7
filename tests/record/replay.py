"""Replays a recording over the stand-ins, in a process that has Shunt preloaded.

PyTorch's device code cannot run here. In its place, a launch that reaches the driver stores the
results that the same PyTorch computed on the CPU, and probation compares Shunt's with those.
"""

import ctypes
import json
import lzma
import math
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from arena import map_arena

HERE = Path(__file__).resolve().parent
RELEASES = sorted(
    (path.name.removeprefix("torch-").removesuffix(".json.xz") for path in HERE.glob("*.json.xz")),
    key=lambda release: [*map(int, release.split("."))],
)
# Some recordings have these calls without their results. The recordings of chains cover them.
NO_RESULTS = "maximum", "sign"


def load(release, folder=HERE):
    return json.loads(lzma.decompress((folder / f"torch-{release}.json.xz").read_bytes()))


def stored_view(arena, dtype, offset, shape, strides, **_):
    stored = np.dtype({"bfloat16": "uint16", "float8_e4m3fn": "uint8"}.get(dtype, dtype))
    return np.ndarray(shape, stored, arena, offset, [s * stored.itemsize for s in strides])


def widen(stored, dtype):
    if dtype == "bfloat16":
        return (stored.astype(np.uint32) << 16).view(np.float32)
    if dtype == "float8_e4m3fn":  # the cases have only normal numbers
        magnitudes = (8 + (stored & 7)) * 2.0 ** ((stored >> 3 & 15) - 10.0)
        return np.where(stored >> 7, -magnitudes, magnitudes)
    return stored


def narrow(values, dtype):
    if dtype == "bfloat16":
        bits = values.astype(np.float32).view(np.uint32)
        return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    if dtype == "float8_e4m3fn":
        return abs(values[:, None] - widen(np.arange(256), dtype)).argmin(1)
    return values


def run_norm(name, result, arguments):
    """A norm or its input's gradient, computed from the launch's own arguments."""
    dtype, (rows, columns) = result["dtype"], result["shape"]

    def view(index, *shape, dtype=dtype):
        address = ctypes.c_size_t.from_address(arguments[index]).value
        memory = (ctypes.c_char * (4 * math.prod(shape))).from_address(address)
        return stored_view(memory, dtype, 0, shape, (shape[1], 1)) if address else None

    def read(index, *shape, dtype=dtype):
        return widen(view(index, *shape, dtype=dtype), dtype).astype(float)

    centred = "Lb1EEEv" not in name
    if "grad_input" in name:
        rstd = read(3, rows, 1, dtype="float32")
        x = (read(1, rows, columns) - centred * read(2, rows, 1, dtype="float32")) * rstd
        gradient = read(0, rows, columns) * read(4, 1, columns)
        slope = (gradient * x).mean(1, keepdims=True)
        values = (gradient - centred * gradient.mean(1, keepdims=True) - x * slope) * rstd
        view(5, rows, columns)[:] = narrow(values, dtype)
        return
    x = read(2, rows, columns)
    mean = centred * x.mean(1, keepdims=True)
    epsilon = ctypes.c_float.from_address(arguments[1]).value
    rstd = (((x - mean) ** 2).mean(1, keepdims=True) + epsilon) ** -0.5
    values = (x - mean) * rstd * read(3, 1, columns) + (read(4, 1, columns) if centred else 0)
    view(7, rows, columns)[:] = narrow(values, dtype)
    view(6, rows, 1, dtype="float32")[:] = rstd
    if centred:
        view(5, rows, 1, dtype="float32")[:] = mean


@np.errstate(over="ignore")
def play_vendor(arena, case, arguments=None):
    """Plays PyTorch's kernel. No case records a norm's statistics, nor its result for the other
    weights with which probation also launches it, so those are computed."""
    for launch in case["launches"] * (case["family"] == "layer_norm"):
        recorded = [ctypes.create_string_buffer(bytes.fromhex(p)) for p in launch["parameters"]]
        arguments = arguments or [*map(ctypes.addressof, recorded)]
        run_norm(launch["name"], case["expected"][0], arguments)
        if any(ctypes.string_at(arguments[i], 8) != recorded[i].raw[:8] for i in (3, 4)):
            return
    for result in case["expected"]:
        view = stored_view(arena, **result)
        view[...] = narrow(np.array(result["values"]), result["dtype"]).reshape(view.shape)


def largest_error(arena, case):
    """As a multiple of the largest value."""
    errors = [0]
    for expected in case["expected"]:
        values = np.array(expected["values"])
        result = widen(stored_view(arena, **expected), expected["dtype"]).flatten()
        if result.dtype == np.float16:  # a reference made in float may lie past its range
            result, values = (array.clip(-65504, 65504) for array in (result, values))
        errors.append(abs(result - values).max() / abs(values).max())
    return np.max(errors)


def play(torch, arena, case):
    """Makes the case's call once, on its recorded memory."""
    memory = bytes.fromhex(case["memory"])
    arena[: len(memory)] = memory
    seen_by_vendor = []

    def vendor(arguments):
        seen_by_vendor.append(bytes(arena[: len(memory)]))
        play_vendor(arena, case, arguments)

    for launch in case["launches"]:
        parameters = [*map(bytes.fromhex, launch["parameters"])]
        how = {"entry_point": launch["entry_point"], "vendor": vendor}
        torch.launch(launch["name"], parameters, launch["grid"], launch["block"], **how)
    # A cat that fails halfway is forwarded with some of its output written.
    if seen_by_vendor and seen_by_vendor[0] != memory and case["family"] != "cat":
        return "spoilt before PyTorch's kernel ran"
    if not (error := largest_error(arena, case)) <= case["tolerance"]:
        return f"wrong by {error}"
    return "forwarded" if seen_by_vendor or not case["launches"] else "substituted"


def outcome(torch, arena, case):
    """A kernel's first call is its trial, so only a second shows what Shunt computes alone."""
    first = play(torch, arena, case)
    return play(torch, arena, case) if first == "forwarded" and case["family"] else first


def replay(release, version=None):
    """What became of each case, in a PyTorch that may claim another version."""
    from fake_torch import Torch

    recording = load(release)
    torch, arena = Torch(version or recording["version"], recording["cuda"]), map_arena()
    cases = {name: c for name, c in recording["cases"].items() if not name.startswith(NO_RESULTS)}
    return {name: outcome(torch, arena, case) for name, case in cases.items()}


if __name__ == "__main__":
    for result, count in Counter(replay(sys.argv[1]).values()).items():
        print(f"{count} calls {result}" + ", and right" * (result == "substituted"))
