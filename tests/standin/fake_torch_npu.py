"""Calls the stand-in CANN as torch_npu calls the real one: each function is taken with dlsym from a
handle, and an operator's second phase runs later, on another thread."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_bool, c_int8, c_int32, c_int64, c_uint64, c_void_p
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).resolve().parent.parent.parent / "build/standin/cann"
runtime = ctypes.CDLL(FOLDER / "libascendcl.so")
opapi = ctypes.CDLL(FOLDER / "libopapi.so")
opapi.aclCreateTensor.restype = opapi.aclCreateIntArray.restype = c_void_p
task_queue = ThreadPoolExecutor(1)
generator = np.random.default_rng(0)

ACL_FLOAT, ND, NCL, FRACTAL_NZ = 0, 2, 47, 29


def integers(*shape):
    """Small whole numbers, so that every sum is exact in any order."""
    return generator.integers(-8, 9, shape).astype(np.float32)


def numbers(values):
    return (c_int64 * len(values))(*values)


def acl_tensor(array, layout):
    storage = array if array.base is None else array.base
    handle = opapi.aclCreateTensor(
        numbers(array.shape),
        c_uint64(array.ndim),
        ACL_FLOAT,
        numbers([stride // 4 for stride in array.strides]),
        c_int64((array.ctypes.data - storage.ctypes.data) // 4),
        layout or (NCL if array.ndim == 3 else ND),
        numbers([storage.size]),
        c_uint64(1),
        c_void_p(storage.ctypes.data),
    )
    return c_void_p(handle)


class Planned:
    """An operator between its phases. Arrays become tensors, and tuples arrays of integers."""

    def __init__(self, name, *arguments, library=opapi, layout=None):
        first_phase = getattr(library, f"aclnn{name}GetWorkspaceSize")
        self.second_phase = getattr(library, f"aclnn{name}")
        self.arguments, self.tensors = arguments, []
        self.workspace_bytes, self.executor = c_uint64(), c_void_p()
        converted = [self.convert(argument, layout) for argument in arguments]
        self.status = first_phase(*converted, byref(self.workspace_bytes), byref(self.executor))

    def convert(self, argument, layout):
        if isinstance(argument, np.ndarray):
            self.tensors.append(acl_tensor(argument, layout))
            return self.tensors[-1]
        if isinstance(argument, tuple):
            return c_void_p(opapi.aclCreateIntArray(numbers(argument), c_uint64(len(argument))))
        return argument

    def run(self):
        assert self.status == 0
        workspace, stream = ctypes.create_string_buffer(self.workspace_bytes.value), c_void_p(1)
        phase = (self.second_phase, workspace, self.workspace_bytes, self.executor, stream)
        assert task_queue.submit(*phase).result() == 0
        for tensor in self.tensors:
            opapi.aclDestroyTensor(tensor)


def plan_matmul(a, b, out=None, name="BatchMatMul", **options):
    out = np.full((a @ b).shape, np.nan, np.float32) if out is None else out
    return Planned(name, a, b, out, c_int8(0), **options)


def finish_matmul(planned):
    a, b, out, _ = planned.arguments
    planned.run()
    assert np.array_equal(out, a @ b)


def matmul(*arguments, **options):
    """Checks the product, and gives the output's first and last two sizes as CANN saw them."""
    finish_matmul(plan_matmul(*arguments, **options))
    return tuple((c_int64 * 3).in_dll(opapi, "standin_last_matmul"))


def reduce_sum(source, axes, keep):
    expected = source.sum(axes, keepdims=keep)
    out = np.full_like(expected, np.nan)
    Planned("ReduceSum", source, axes, c_bool(keep), c_int32(ACL_FLOAT), out).run()
    assert np.array_equal(out, expected)
