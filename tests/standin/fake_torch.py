"""Launches laid out as PyTorch lays them out, over the stand-in libraries and numpy arrays.

The stand-in runs Shunt's kernels. A launch brings a Python function that plays PyTorch's kernel.
"""

import atexit
import ctypes
import os
import re
import shutil
import struct
import tempfile
import threading
from pathlib import Path

import numpy as np

# Most tests look at a launch's result at once. Those of the queue set this to 0.
os.environ.setdefault("CUDA_LAUNCH_BLOCKING", "1")
# What is queued must not depend on how busy the machine is.
os.environ.setdefault("SHUNT_SPARE_CORE", "on")

STANDINS = Path(__file__).resolve().parents[2] / "build" / "standin"
STREAM_PER_THREAD = 2

_STRIDED = (
    "_ZN2at6native18elementwise_kernelILi128ELi2EZNS0_22gpu_kernel_impl_nocastI{}EUliE_EEviT1_"
)
COPY_KERNEL = _STRIDED.format(
    "ZZZNS0_23direct_copy_kernel_cudaERNS_18TensorIteratorBaseEENKUlvE1_clEvENKUlvE5_clEv"
    "EUlfE_EEvS4_RKT_"
)
ADD_KERNEL = _STRIDED.format("NS0_15CUDAFunctor_addIfEEEEvRNS_18TensorIteratorBaseERKT_")
POINTERS_AT = {2: 504, 3: 608, 6: 904}  # in a closure with this many operands

_playing = threading.local()


@ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.POINTER(ctypes.c_void_p))
def _run_vendor_kernel(name, arguments):
    if vendor := getattr(_playing, "vendor", None):
        vendor(arguments)


def dividers(sizes):
    """The front of an OffsetCalculator. Unused slots hold garbage, as they really do."""
    packed = struct.pack("i", len(sizes))
    for size in sizes:
        shift = (size - 1).bit_length()
        packed += struct.pack("3I", size, (2**32 * (2**shift - size)) // size + 1, shift)
    return packed.ljust(304, b"\xa5")


def strided_closure(arrays, functor):
    """The second parameter of elementwise_kernel."""
    out = arrays[0]
    axes = sorted(range(out.ndim), key=lambda axis: out.strides[axis])
    strides = b"".join(struct.pack("I", array.strides[axis]) for axis in axes for array in arrays)
    front = dividers([out.shape[axis] for axis in axes])
    front += strides.ljust(-(-100 * len(arrays) // 8) * 8, b"\xa5")
    pointers = b"".join(struct.pack("P", array.ctypes.data) for array in arrays)
    return front + pointers + functor.ljust(16, b"\xa5")


def strided_operand(closure, operands, index, count):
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


def run_strided(operands, alpha=1.0):
    """PyTorch's copy or add of floats. It reads the parameters, which a check may cut down."""

    def vendor(arguments):
        count = ctypes.c_int.from_address(arguments[0]).value
        closure = ctypes.string_at(arguments[1], POINTERS_AT[operands] + 8 * operands)
        (out, places), *inputs = (
            strided_operand(closure, operands, i, count) for i in range(operands)
        )
        first, *others = (floats[offsets] for floats, offsets in inputs)
        out[places] = first + np.float64(alpha) * others[0] if others else first

    return vendor


def _install(version, cuda, name):
    package = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, package, ignore_errors=True)
    (package / "lib").mkdir()
    built_with = re.search(r"\+cu(\d\d)(\d)", version)
    toolkit = ".".join(built_with.groups()) if built_with else f"{cuda}.0"
    lines = f"__all__ = []\n__version__ = '{version}'\ncuda: Optional[str] = '{toolkit}'\n"
    (package / "version.py").write_text(lines)
    return str(shutil.copy(STANDINS / f"cuda{cuda}" / "libtorch_cuda.so", package / "lib" / name))


class Torch:
    """A stand-in libtorch_cuda.so, installed beside a version.py and loaded as Python loads it."""

    def __init__(self, version="2.11.0+cu130", cuda=13, name="libtorch_cuda.so", installed=None):
        self.library = ctypes.CDLL(installed or _install(version, cuda, name))
        self.library.torch_add_kernel.restype = ctypes.c_void_p
        self.library.standin_last_kernel.restype = ctypes.c_char_p
        self.library.standin_last_stream.restype = ctypes.c_size_t
        self.entry_point = "__cudaLaunchKernel" if cuda == 13 else "cudaLaunchKernel"
        self.library.standin_set_vendor_kernels(_run_vendor_kernel)
        self.stubs = {}

    def launch(self, name, parameters=(), grid=(1, 1, 1), block=(128, 1, 1), **how):
        """Returns the name of the last kernel that reached the driver."""
        _playing.vendor = how.get("vendor")
        sizes = tuple(map(len, parameters))
        if (name, sizes) not in self.stubs:
            size_array = (ctypes.c_size_t * len(sizes))(*sizes)
            self.stubs[name, sizes] = self.library.torch_add_kernel(
                name.encode(), len(sizes), size_array
            )
        status = self.library.torch_launch(
            how.get("entry_point", self.entry_point).encode(),
            ctypes.c_void_p(self.stubs[name, sizes]),
            (ctypes.c_uint * 6)(*grid, *block),
            (ctypes.c_char_p * len(sizes))(*parameters),
            ctypes.c_void_p(how.get("stream", 0)),
            how.get("attributes", 0),
        )
        assert status == 0, status
        return self.library.standin_last_kernel().decode()

    def strided(self, name, arrays, functor=b"", **how):
        count = arrays[0].size
        parameters = [struct.pack("i", count), strided_closure(arrays, functor)]
        return self.launch(name, parameters, grid=(-(-count // 256), 1, 1), **how)

    def copy(self, out, source, **how):
        return self.strided(COPY_KERNEL, [out, source], vendor=run_strided(2), **how)

    def add(self, out, a, b, alpha=1.0, **how):
        operands = [out, np.broadcast_to(a, out.shape), np.broadcast_to(b, out.shape)]
        functor = struct.pack("f", alpha)
        return self.strided(ADD_KERNEL, operands, functor, vendor=run_strided(3, alpha), **how)

    def transpose(self, rows=96, columns=80, **how):
        """Copies a transposed matrix, rightly. False if Shunt only forwarded the launch."""
        source = counting(rows, columns).T
        out = np.zeros(source.shape, np.float32)
        substituted = self.copy(out, source, **how).startswith("shunt_")
        assert (out == source).all()
        return substituted


def counting(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)
