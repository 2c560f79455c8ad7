"""A training loop over the stand-in PyTorch, whose own kernels here give real results."""

import ctypes
import os
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from fake_torch import ADD_KERNEL, COPY_KERNEL, Torch, counting

_FOREACH = "_ZN2at6native25multi_tensor_apply_kernelINS1_18TensorListMetadataILi2EEENS1_{}IfEEEEv"
OPTIMIZER_KERNEL = _FOREACH.format("20FusedAdamMathFunctor")
LIST_COPY_KERNEL = _FOREACH.format("11CopyFunctor")
PR_SET_NAME = 15
POINTERS_AT = {2: 504, 3: 608}  # in a closure with this many operands


def _operand(closure, operands, index, count):
    """The floats at an operand's address, and where its first `count` elements are in them."""
    (rank,) = struct.unpack_from("i", closure)
    rest, offsets = np.arange(count), 0
    for axis in range(rank):
        (size,) = struct.unpack_from("I", closure, 4 + 12 * axis)
        (stride,) = struct.unpack_from("I", closure, 304 + 4 * (axis * operands + index))
        rest, offsets = rest // size, offsets + rest % size * (stride // 4)
    (address,) = struct.unpack_from("P", closure, POINTERS_AT[operands] + 8 * index)
    floats = (ctypes.c_float * int(offsets.max() + 1)).from_address(address)
    return np.ctypeslib.as_array(floats), offsets


@ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.POINTER(ctypes.c_void_p))
def _run_vendor_kernel(name, arguments):
    operands = {COPY_KERNEL: 2, ADD_KERNEL: 3}.get(name.decode())
    if operands:
        count = ctypes.c_int.from_address(arguments[0]).value
        closure = ctypes.string_at(arguments[1], POINTERS_AT[operands] + 8 * operands)
        (out, places), *inputs = (_operand(closure, operands, i, count) for i in range(operands))
        out[places] = sum(floats[offsets] for floats, offsets in inputs)


class Training(Torch):
    def __init__(self):
        super().__init__()
        self.library.standin_set_vendor_kernels(_run_vendor_kernel)
        name_thread = ctypes.CDLL(None).prctl
        self.autograd = ThreadPoolExecutor(1, "", name_thread, (PR_SET_NAME, b"pt_autograd_0"))

    def layer(self, **how):
        """True if Shunt substituted it. Either way the result must be right."""
        source = counting(96, 80).T
        out = np.zeros(source.shape, np.float32)
        substituted = self.copy(out, source, **how).startswith("shunt_")
        assert (out == source).all()
        return substituted

    def backward(self):
        """Recomputes the layer, as a checkpoint does."""
        return self.autograd.submit(self.layer).result()

    def optimize(self, **how):
        for name in OPTIMIZER_KERNEL, "clip_gradients", OPTIMIZER_KERNEL:
            self.launch(name, **how)

    def spend(self, milliseconds):
        """Device time passes only here."""
        self.library.standin_advance_clock(ctypes.c_int64(round(milliseconds * 1e6)))

    def step(self, stock_ms=100.0, shunt_ms=80.0, microbatches=1):
        calls = []
        for _ in range(microbatches):
            self.launch(LIST_COPY_KERNEL)
            calls += [self.layer(), self.backward()]
        assert len(set(calls)) == 1, "the policy changed within a step"
        self.spend(shunt_ms if calls[0] else stock_ms)
        self.optimize()
        return calls[0]


def wait_until(condition, seconds=30):
    """Returns how long it took."""
    began = time.monotonic()
    while not condition():
        assert time.monotonic() - began < seconds, "it never happened"
        time.sleep(0.01)
    return time.monotonic() - began


def wait_for_record(text, suffix="json"):
    folder = Path(os.environ["SHUNT_DIR"])
    wait_until(lambda: any(text in path.read_text() for path in folder.glob(f"*.{suffix}")))
