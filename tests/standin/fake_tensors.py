"""Tensors as PyTorch has them, over the stand-ins: a caching allocator that reports its blocks, and
launches that go through Shunt's queue. elementwise.c plays PyTorch's kernels.

A tensor is a numpy array, and its block is freed with its last view. Call `synchronize` before
looking at one.
"""

import bisect
import ctypes
import math
import os
import struct

os.environ.setdefault("CUDA_LAUNCH_BLOCKING", "0")

import numpy as np
from fake_torch import STANDINS, Torch, dividers

F32, BF16, BOOL = np.dtype(np.float32), np.dtype(np.uint16), np.dtype(bool)
TYPE_CODES = {F32: 6, BF16: 15, BOOL: 11}  # These are c10::ScalarTypes.
ARENA_BYTES, BLOCK_GRAIN = 64 << 20, 512

ADD = "NS0_15CUDAFunctor_addIfEE"
MULTIPLY = "NS0_13BinaryFunctorIfffNS0_15binary_internal10MulFunctorIfEEEE"
SCALE = "NS0_13AUnaryFunctorIfffNS0_15binary_internal10MulFunctorIfEEEE"
FILL = "NS0_11FillFunctorIfEE"
COPY = "ZZZNS0_23direct_copy_kernel_cudaERNS_18TensorIteratorBaseEENKUlvE1_clEvENKUlvE5_clEvEUlfE_"
MASKED_FILL = (
    "ZZZNS0_18masked_fill_kernelERNS_14TensorIteratorERKN3c106ScalarEENKUlvE_clEvENKUlvE5_clEv"
    "EUlfbE_"
)
VECTORIZED = "_ZN2at6native29vectorized_elementwise_kernelILi4E{}St5arrayIPcLm{}EEEEviT0_T1_"
STRIDED = (
    "_ZN2at6native18elementwise_kernelILi128ELi4EZNS0_15gpu_kernel_implI{}"
    "EEvRNS_18TensorIteratorBaseERKT_EUliE_EEviT1_"
)


def address_of(tensor):
    return tensor.__array_interface__["data"][0]


class Allocator:
    """It takes the first gap that fits, so a freed address comes back at once."""

    def __init__(self, reports=True):
        self.arena = np.zeros(ARENA_BYTES + BLOCK_GRAIN, np.uint8)
        self.gaps = [(-(-address_of(self.arena) // BLOCK_GRAIN) * BLOCK_GRAIN, ARENA_BYTES)]
        self.report = ctypes.CDLL(str(STANDINS / "libc10.so")).c10_report
        self.report.argtypes = ctypes.c_size_t, ctypes.c_int64
        if not reports:
            self.report = lambda address, size: None

    def allocate(self, size):
        index = next(i for i, gap in enumerate(self.gaps) if gap[1] >= size)
        address, room = self.gaps[index]
        self.gaps[index : index + 1] = [(address + size, room - size)] if room > size else []
        self.report(address, size)
        return address

    def free(self, address, size):
        self.report(address, -size)
        index = bisect.bisect(self.gaps, (address, 0))
        if index < len(self.gaps) and self.gaps[index][0] == address + size:
            size += self.gaps.pop(index)[1]
        if index and sum(self.gaps[index - 1]) == address:
            index -= 1
            address, size = self.gaps[index][0], size + self.gaps.pop(index)[1]
        self.gaps.insert(index, (address, size))


class Block:
    def __init__(self, allocator, shape, dtype):
        self.allocator = allocator
        self.size = -(-math.prod(shape) * dtype.itemsize // BLOCK_GRAIN) * BLOCK_GRAIN
        self.address = allocator.allocate(self.size)
        self.__array_interface__ = {
            "shape": tuple(shape),
            "typestr": dtype.str,
            "data": (self.address, False),
            "version": 3,
        }

    def __del__(self):
        self.allocator.free(self.address, self.size)


def physical_order(tensor):
    return sorted(range(tensor.ndim), key=tensor.strides.__getitem__, reverse=True)


def strided_parameter(tensors, state):
    out = tensors[0]
    axes = physical_order(out)[::-1]
    strides = [t.strides[axis] * (t.shape[axis] > 1) for axis in axes for t in tensors]
    closure = dividers([out.shape[axis] for axis in axes])
    closure += struct.pack(f"{len(strides)}I", *strides).ljust(-(-100 * len(tensors) // 8) * 8)
    closure += struct.pack(f"{len(tensors)}P", *map(address_of, tensors))
    closure += state + bytes(TYPE_CODES[tensor.dtype] for tensor in tensors)
    return closure.ljust(-(-len(closure) // 8) * 8 + 8)


class Tensors:
    def __init__(self, reports=True):
        self.torch, self.allocator, self.stream = Torch(), Allocator(reports), 0
        self.driver = ctypes.CDLL("libcuda.so.1")
        ctypes.CDLL(str(STANDINS / "libelementwise.so")).elementwise_install()

    def synchronize(self):
        assert self.driver.cuCtxSynchronize() == 0

    def launches(self):
        self.synchronize()
        return self.torch.library.standin_launch_count()

    def empty(self, shape, dtype=F32):
        return np.asarray(Block(self.allocator, shape, dtype))

    def of(self, values, dtype=F32):
        tensor, values = self.empty(np.shape(values), dtype), np.asarray(values, F32)
        self.synchronize()
        tensor[...] = values if dtype == F32 else values.view(np.uint32) >> 16
        return tensor

    def result_for(self, *inputs):
        """As in PyTorch, a result has its first input's order, and the wider type."""
        order = physical_order(inputs[0])
        dtype = F32 if any(tensor.dtype == F32 for tensor in inputs) else BF16
        result = self.empty([inputs[0].shape[axis] for axis in order], dtype)
        return result.transpose([order.index(axis) for axis in range(len(order))])

    def launch(self, functor, state, *tensors):
        """The output comes first, and is returned."""
        out = tensors[0]
        count = struct.pack("i", out.size)
        if all(t.dtype == F32 and t.shape == out.shape and t.flags.c_contiguous for t in tensors):
            pointers = struct.pack(f"{len(tensors)}P", *map(address_of, tensors))
            name, per_block = VECTORIZED.format(functor, len(tensors)), 1024
            parameters = [count, state, pointers]
        else:
            name, per_block = STRIDED.format(functor), 512
            parameters = [count, strided_parameter(tensors, state)]
        self.torch.launch(name, parameters, (-(-out.size // per_block), 1, 1), stream=self.stream)
        return out

    def add(self, a, b, alpha=1.0, out=None):
        out = self.result_for(a, b) if out is None else out
        return self.launch(ADD, struct.pack("f", alpha), out, a, b)

    def multiply(self, a, b, out=None):
        return self.launch(MULTIPLY, b"\0", self.result_for(a, b) if out is None else out, a, b)

    def scale(self, a, factor, out=None):
        out = self.result_for(a) if out is None else out
        return self.launch(SCALE, struct.pack("xf", factor), out, a)

    def fill(self, out, value):
        return self.launch(FILL, struct.pack("f", value), out)

    def fill_masked(self, out, mask, value):
        return self.launch(MASKED_FILL, struct.pack("f12x", value), out, out, mask)

    def copy(self, out, source):
        return self.launch(COPY, b"\0", out, source)

    def copy_of(self, source, dtype=F32):
        return self.copy(self.empty(source.shape, dtype), source)

    def clone(self, source):
        """PyTorch copies a contiguous tensor through the driver."""
        out = self.empty(source.shape, source.dtype)
        words = address_of(out), address_of(source), out.nbytes, self.stream
        assert self.driver.cuMemcpyDtoDAsync_v2(*map(ctypes.c_size_t, words)) == 0
        return out

    def read_address(self, address, out):
        """A kernel that Shunt does not know copies bytes."""
        parameters = [struct.pack("P", word) for word in (address_of(out), address, out.nbytes)]
        self.torch.launch("extension_copy", parameters, stream=self.stream)
        return out
