"""Replays a recording of chains over the stand-ins, in a process that has Shunt preloaded.

A launch that reaches the driver stores what PyTorch computed for it on the CPU. So the blocks that
are left when every launch is played that way are the reference for what Shunt makes of a program.
"""

import ctypes
import math
import os
import re
from bisect import bisect_left
from ctypes import c_int64, c_size_t

import numpy as np
from arena import ARENA, SEGMENT_BYTES, map_arena
from chain_data import FOLDER, Data
from replay import load, widen

VendorKernel = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.POINTER(ctypes.c_void_p))


def distance(result, expected, dtype):
    """Gives the largest relative difference. Numbers under 1 count as 1, because a result that
    cancels keeps the error of its terms."""
    if result == expected:
        return 0
    if dtype not in ("float32", "float16", "bfloat16"):
        return np.inf
    stored = "uint16" if dtype == "bfloat16" else dtype
    a, b = (widen(np.frombuffer(data, stored), dtype).astype(float) for data in (result, expected))
    errors = abs(a - b) / np.maximum(abs(b), 1)
    # Zeros of opposite signs differ too, if only by the least.
    return max(float(np.where(np.isnan(errors), np.inf, errors).max()), math.ulp(0))


class Program:
    """One recorded case. Its inputs are written before its first launch."""

    def __init__(self, events):
        self.uploads, self.calls, self.launches, self.cleared = [], [], [], []
        self.blocks, self.allocated, self.results = {}, [], {}
        for kind, *details in events:
            if kind == "upload":
                assert not self.launches
                self.uploads.append(details)
                continue
            self.calls.append((kind, details))
            if kind == "launch":
                (launch,) = details
                launch["bytes"] = [*map(bytes.fromhex, launch["parameters"])]
                self.launches.append(launch)
                self.results |= {offset: rest for offset, *rest in launch["stores"]}
            elif kind == "allocate":
                self.blocks[details[0]] = details[1]
                self.allocated.append(details)
            elif kind == "free":
                del self.blocks[details[0]]
                self.results.pop(details[0], None)
            elif kind == "memset":
                self.cleared.append(details[0])


class Player:
    def __init__(self, release):
        os.environ["CUDA_LAUNCH_BLOCKING"] = "0"
        from fake_torch import STANDINS, Torch

        recording = load(release, FOLDER)
        self.cases, self.data = recording["cases"], Data()
        self.torch = Torch(recording["version"], recording["cuda"])
        self.arena = map_arena(sum(SEGMENT_BYTES))
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.report = ctypes.CDLL(str(STANDINS / "libc10.so")).c10_report
        self.report.argtypes = c_size_t, c_int64
        self.callback = VendorKernel(self.play_vendor)
        self.driver.standin_set_vendor_kernels(self.callback)

    def write(self, offset, place):
        data = self.data[place]
        self.arena[offset : offset + len(data)] = data

    def play_vendor(self, name, arguments):
        for launch in self.waiting:
            given = enumerate(launch["bytes"])
            if launch["name"] == name.decode() and all(
                ctypes.string_at(arguments[i], len(value)) == value for i, value in given
            ):
                self.waiting.remove(launch)
                self.forwarded.append(launch["operator"].split(".")[1])
                for offset, place, _ in launch["stores"]:
                    self.write(offset, place)
                return
        self.forwarded.append("a launch that was not recorded")

    def launch(self, launch):
        geometry = launch["grid"], launch["block"]
        self.torch.launch(
            launch["name"], launch["bytes"], *geometry, entry_point=launch["entry_point"]
        )

    def call(self, kind, details):
        if kind == "launch":
            return self.launch(*details)
        address, size = ARENA + details[0], details[1]
        if kind == "memset":
            self.driver.cuMemsetD8Async(c_size_t(address), details[2], c_size_t(size), None)
        elif kind == "copy":
            source = c_size_t(ARENA + details[2])
            self.driver.cuMemcpyDtoDAsync_v2(c_size_t(address), source, c_size_t(size), None)
        else:
            self.report(address, size if kind == "allocate" else -size)

    def run(self, program, apart=False):
        """Returns how many kernels ran. With `apart`, a barrier follows each launch."""
        self.waiting, self.forwarded = [*program.launches], []
        for offset, size in program.allocated:
            ctypes.memset(ARENA + offset, 0xFF, size)
        for upload in program.uploads:
            self.write(*upload)
        before = self.driver.standin_launch_count()
        for kind, details in program.calls:
            self.call(kind, details)
            if apart and kind == "launch":
                assert self.driver.cuCtxSynchronize() == 0
        assert self.driver.cuCtxSynchronize() == 0
        for block in program.blocks.items():
            self.call("free", block)
        return self.driver.standin_launch_count() - before

    def error(self, program):
        """Inputs that nothing writes must be as they were."""
        errors = [0]
        for offset, (place, dtype) in program.results.items():
            expected = self.data[place]
            errors.append(
                distance(bytes(self.arena[offset : offset + len(expected)]), expected, dtype)
            )
        written = sorted([*program.results, *program.cleared])
        for offset, place in program.uploads:
            data = self.data[place]
            if bisect_left(written, offset) == bisect_left(written, offset + len(data)):
                errors.append(distance(bytes(self.arena[offset : offset + len(data)]), data, None))
        return max(errors)

    def outcome(self, name, rehearsals=1, apart=False):
        """A kernel's first launch is never queued, and its next is a trial, so those come first."""
        program = Program(self.cases[name])
        for _ in range(rehearsals):
            self.run(program, apart=True)
        kernels = self.run(program, apart)
        return {"kernels": kernels, "forwarded": self.forwarded, "error": self.error(program)}


def replay(release, pattern="", **how):
    """What became of each case whose name matches."""
    player = Player(release)
    return {name: player.outcome(name, **how) for name in player.cases if re.search(pattern, name)}
