"""Replays a recording of matmuls over the stand-in cuBLAS, with Shunt preloaded."""

import ctypes
from ctypes import byref, c_int, c_int64, c_void_p

from arena import map_arena
from cublas_signatures import parameters
from fake_cublas import HEURISTIC_RESULT_BYTES, Standin, address, nans
from replay import HERE, load


class Replay:
    def __init__(self, major):
        self.blas = Standin(workspace=False, major=major)
        self.arena = map_arena()
        self.workspace = nans(32 << 20, dtype="u1")
        self.results = ctypes.create_string_buffer(HEURISTIC_RESULT_BYTES)
        self.descriptors = {}

    def argument(self, kind, value):
        if kind in "sv":
            return bytes.fromhex(value)
        if kind == "D":
            return byref(self.descriptors.setdefault(value, c_void_p()))
        if kind == "d":
            return self.descriptors[value]
        if kind in "il":
            return c_int(value) if kind == "i" else c_int64(value)
        return {
            "h": self.blas.handle,
            "w": address(self.workspace),
            "R": self.results,
            "r": self.results if value else None,
            "N": byref(c_int()),
        }[kind]

    def outcome(self, case):
        memory, expected = bytes.fromhex(case["memory"]), case["expected"]
        self.arena[: len(memory)] = memory
        for function, *values in case["calls"]:
            self.blas.call(function, *map(self.argument, parameters(function), values))
        result = self.arena[expected["offset"] :][: len(expected["bytes"]) // 2]
        return {"right": result.hex() == expected["bytes"], "compute": self.blas.last.compute}


def replay(release, major=None):
    """For each case, whether its result is the CPU's, and its last product's compute type."""
    recording = load(release, HERE / "matmuls")
    player = Replay(major or recording["cuda"])
    return {name: player.outcome(case) for name, case in recording["cases"].items()}
