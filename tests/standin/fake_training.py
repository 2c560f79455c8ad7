"""A training loop over the stand-in PyTorch."""

import ctypes
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from fake_torch import STANDINS, Torch, counting

_FOREACH = "_ZN2at6native25multi_tensor_apply_kernelINS1_18TensorListMetadataILi2EEENS1_{}IfEEEEv"
OPTIMIZER_KERNEL = _FOREACH.format("20FusedAdamMathFunctor")
LIST_COPY_KERNEL = _FOREACH.format("11CopyFunctor")
PR_SET_NAME = 15


class Training(Torch):
    def __init__(self):
        super().__init__()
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

    def allocate(self, size):
        """Takes a block from PyTorch's allocator, and gives it back."""
        report = ctypes.CDLL(str(STANDINS / "libc10.so")).c10_report
        for change in size, -size:
            report(ctypes.c_size_t(1 << 40), ctypes.c_int64(change))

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
