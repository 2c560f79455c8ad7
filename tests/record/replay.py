"""Replays a recording over the stand-ins, in a process that has Shunt preloaded."""

import json
import lzma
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


def load(release):
    return json.loads(lzma.decompress((HERE / f"torch-{release}.json.xz").read_bytes()))


def read_result(arena, dtype, offset, shape, strides):
    stored = np.dtype({"bfloat16": "uint16", "float8_e4m3fn": "uint8"}.get(dtype, dtype))
    view = np.ndarray(shape, stored, arena, offset, [s * stored.itemsize for s in strides])
    if dtype == "bfloat16":
        return (view.astype(np.uint32) << 16).view(np.float32)
    if dtype == "float8_e4m3fn":  # the cases have only normal numbers
        return np.where(view >> 7, -1, 1) * (8 + (view & 7)) * 2.0 ** ((view >> 3 & 15) - 10.0)
    return view


def outcome(torch, arena, case):
    memory = bytes.fromhex(case["memory"])
    arena[: len(memory)] = memory
    reached = [
        torch.launch(
            launch["name"],
            [*map(bytes.fromhex, launch["parameters"])],
            launch["grid"],
            launch["block"],
            entry_point=launch["entry_point"],
        )
        for launch in case["launches"]
    ]
    if not all(name.startswith("shunt_") for name in reached):
        return "forwarded"
    for expected in case["expected"]:
        values = np.array(expected.pop("values"))
        result = read_result(arena, **expected).flatten()
        if result.dtype == np.float16:  # a reference made in float may lie past its range
            result, values = (array.clip(-65504, 65504) for array in (result, values))
        error = abs(result - values).max()
        if not error <= case["tolerance"] * abs(values).max():
            return f"wrong by {error}"
    return "substituted"


def replay(release):
    """What became of each case."""
    from fake_torch import Torch

    recording = load(release)
    torch, arena = Torch(recording["version"], recording["cuda"]), map_arena()
    return {name: outcome(torch, arena, case) for name, case in recording["cases"].items()}


if __name__ == "__main__":
    for result, count in Counter(replay(sys.argv[1]).values()).items():
        print(f"{count} calls {result}" + ", and right" * (result == "substituted"))
