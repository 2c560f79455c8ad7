"""Replays the recordings of batch and group norms, in a process that has Shunt preloaded.

PyTorch's kernels are played in numpy from each launch's own arguments, since probation also
launches them with other weights. Shunt's results are then compared with those of the same PyTorch
on the CPU.
"""

import ctypes
import re
import struct

import numpy as np
from arena import ARENA
from replay import HERE, largest_error, load, narrow, stored_view, widen

# These are each kernel's parameters, in the order of PyTorch's source.
PARAMETERS = {
    "collect_statistics_kernel": "x epsilon - mean spread",
    "collect_statistics_channels_last_kernel": "x mean spread - - rows channels epsilon",
    "transform_input_kernel": "x y mean rstd weight bias -",
    "transform_input_channels_last_kernel": "x - mean rstd weight bias y rows channels -",
    "backward_kernel": "x dy dx dweight dbias weight old_mean old_var mean rstd training epsilon",
    "backward_reduce_kernel": "x dy mean rstd sum product dweight dbias",
    "backward_reduce_channels_last_kernel": (
        "x dy mean rstd sum product dweight dbias - - rows channels"
    ),
    "backward_elemt_channels_last_kernel": (
        "dy x mean rstd weight sum product dx factor rows channels"
    ),
    "RowwiseMomentsCUDAKernel": "inner epsilon x narrow_mean narrow_spread mean spread",
    "ComputeInternalGradientsCUDAKernel": "inner dy x product sum",
}
TENSORS = "x", "y", "dx", "dy"
FLOATS = "mean", "rstd", "spread", "sum", "product"


def recording(release):
    return load(release, HERE / "channel_norms")


def kernel_of(launch):
    return next((kernel for kernel in PARAMETERS if kernel + "I" in launch["name"]), None)


class Operands:
    """Reads and writes a launch's operands by name."""

    def __init__(self, launch, arguments):
        self.name, self.kernel = launch["name"], kernel_of(launch)
        sizes = [len(parameter) // 2 for parameter in launch["parameters"]]
        values = [ctypes.string_at(arguments[i], size) for i, size in enumerate(sizes)]
        self.raw = dict(zip(PARAMETERS[self.kernel].split(), values, strict=False))
        narrow_type = re.search(
            r"ernelI(?:NS0_\w+?E|Li4E)?N3c10\d(BFloat16|Half)E(f?f)?", self.name
        )
        self.dtype = {"BFloat16": "bfloat16", "Half": "float16", None: "float32"}[
            narrow_type and narrow_type[1]
        ]
        self.weight_dtype = "float32" if narrow_type and narrow_type[2] == "ff" else self.dtype
        if "inner" in self.raw:
            self.shape = 1, launch["grid"][0], self.number("inner", "q")
        elif "rows" in self.raw:
            self.shape = self.number("rows", "i"), self.number("channels", "i"), 1
        else:
            self.shape = struct.unpack_from("3i", self.raw["x"], 8)

    def number(self, name, form="f"):
        if len(self.raw[name]) == 2:
            stored = stored_view(self.raw[name], self.dtype, 0, (1,), (1,))
            return float(widen(stored, self.dtype)[0])
        return struct.unpack_from(form, self.raw[name])[0]

    def view(self, name):
        address = self.number(name, "P") if name in self.raw else 0
        dtype = (
            self.dtype if name in TENSORS else "float32" if name in FLOATS else self.weight_dtype
        )
        outer, channels, inner = self.shape if name in TENSORS else (1, self.shape[1], 1)
        memory = (ctypes.c_char * (4 * outer * channels * inner)).from_address(address)
        layout = (outer, channels, inner), (channels * inner, inner, 1)
        return (stored_view(memory, dtype, 0, *layout) if address else None), dtype

    def read(self, name, absent=None):
        view, dtype = self.view(name)
        return absent if view is None else widen(view, dtype).astype(float)

    def write(self, **results):
        for name, values in results.items():
            view, dtype = self.view(name)
            if view is not None:
                view[:] = narrow(values, dtype)

    def total(self, terms):
        """With channels first, PyTorch rounds each term and partial sum to the tensor's type."""
        if not re.search("backward(_reduce)?_kernel", self.kernel):
            return terms.sum((0, 2), keepdims=True)

        def rounded(values):
            bits = narrow(values, self.dtype)
            return widen(bits, self.dtype) if self.dtype == "bfloat16" else bits.astype(self.dtype)

        terms = rounded(terms).swapaxes(0, 1).reshape(self.shape[1], -1).astype(float)
        terms = np.pad(terms, ((0, 0), (0, -terms.shape[1] % 512)))
        sums = terms.reshape(self.shape[1], -1, 512).sum(1)
        while sums.shape[1] > 1:
            lower, upper = np.split(sums, 2, 1)
            sums = lower + rounded(upper)
        return sums[None]


def play_statistics(it):
    x = it.read("x")
    mean, spread = x.mean((0, 2), keepdims=True), x.var((0, 2), keepdims=True)
    if "3VarE" not in it.name:
        spread = (spread + it.number("epsilon")) ** -0.5
    it.write(narrow_mean=mean, narrow_spread=spread)
    if "narrow_mean" not in it.raw or it.dtype != "float32":
        it.write(mean=mean, spread=spread)


def play_backward(it):
    x, dy, mean, rstd = it.read("x"), it.read("dy"), it.read("mean", 0), it.read("rstd", 1)
    is_frozen = it.raw.get("training") == b"\0"
    if is_frozen:
        mean, rstd = it.read("old_mean"), (it.read("old_var") + it.number("epsilon")) ** -0.5
    if "factor" in it.raw:
        total, product, factor = it.read("sum"), it.read("product"), it.number("factor")
    else:
        total, product, factor = it.total(dy), it.total(dy * (x - mean)), x.shape[1] / x.size
        it.write(sum=total, product=product, dbias=total, dweight=product * rstd)
    if not is_frozen:
        dy = dy - (total + (x - mean) * product * rstd**2) * factor
    it.write(dx=dy * rstd * it.read("weight", 1))


def play_vendor(launch, arguments):
    it = Operands(launch, arguments)
    if "y" in it.raw:
        normalised = (it.read("x") - it.read("mean")) * it.read("rstd")
        it.write(y=normalised * it.read("weight", 1) + it.read("bias", 0))
    elif "dy" in it.raw:
        play_backward(it)
    else:
        play_statistics(it)


def is_forwarded(torch, launch):
    """Makes the launch, and tells whether PyTorch's kernel ran."""
    runs = []

    def vendor(arguments):
        runs.append(play_vendor(launch, arguments))

    parameters = [*map(bytes.fromhex, launch["parameters"])]
    how = {"entry_point": launch["entry_point"], "vendor": vendor}
    torch.launch(launch["name"], parameters, launch["grid"], launch["block"], **how)
    return bool(runs)


def outcome(torch, arena, case):
    """A kernel's first call is its trial, so only a second shows what Shunt computes alone."""
    launches = [launch for launch in case["launches"] if kernel_of(launch)]
    memory = bytes.fromhex(case["memory"])
    for _ in range(2):
        arena[: len(memory)] = memory
        forwarded = [is_forwarded(torch, launch) for launch in launches]
    if not launches or any(forwarded):
        return "forwarded"
    error = largest_error(arena, case)
    return "substituted" if error <= case["tolerance"] else f"wrong by {error}"


def relaunch(launch, shape, **arrays):
    """Returns a channels-first launch of the same kernel on other arrays. Those that are not named
    are absent."""
    parameters = []
    for name, old in zip(PARAMETERS[kernel_of(launch)].split(), launch["parameters"], strict=True):
        address = arrays[name].ctypes.data if name in arrays else 0
        tensor = struct.pack("P6i", address, *shape, shape[1] * shape[2], shape[2], 1)
        vector = struct.pack("P2i", address, shape[1] * bool(address), 1)
        parameters.append({64: tensor.hex(), 32: vector.hex()}.get(len(old), old))
    return launch | {"parameters": parameters, "grid": [shape[1], 1, 1]}


def last_pass_is_substituted(torch, arena, cases):
    """Makes the launch for dX = c1 * dY + c2 * X + c3 a few times, on numbers whose products are
    exact. Tells whether Shunt's kernel took the last."""
    from fake_torch import STANDINS, strided_operand

    launch = cases["group sums, channels first, float32"]["launches"][-1]
    count, closure = parameters = [*map(bytes.fromhex, launch["parameters"])]
    out, *inputs = (strided_operand(closure, 6, i, *struct.unpack("i", count)) for i in range(6))
    for floats, _ in inputs:
        floats[:] = np.random.default_rng(floats.ctypes.data).integers(-99, 99, len(floats))
    gradient, x, c1, c2, c3 = (floats[places] for floats, places in inputs)
    expected = c1 * gradient + c2 * x + c3

    report, driver = (
        ctypes.CDLL(str(STANDINS / "libc10.so")).c10_report,
        ctypes.CDLL("libcuda.so.1"),
    )
    report(ctypes.c_size_t(ARENA), ctypes.c_int64(len(arena)))
    runs = []
    # Unlike the one that Torch.launch sets, this plays on the launcher's thread too.
    vendor = ctypes.CFUNCTYPE(None)(lambda: runs.append(np.put(*out, expected)))
    driver.standin_set_vendor_kernels(vendor)
    for _ in range(4):
        out[0][:] = 0
        runs.clear()
        torch.launch(launch["name"], parameters, launch["grid"], entry_point=launch["entry_point"])
        assert driver.cuCtxSynchronize() == 0 and (out[0][out[1]] == expected).all()
    report(ctypes.c_size_t(ARENA), ctypes.c_int64(-len(arena)))
    return not runs
