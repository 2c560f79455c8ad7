"""Ten launches of a kernel that never pass through the shared runtime: driver_launches.py HOW."""

import ctypes
import sys

LAUNCHES = 10
PTX = b".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry by_address() { ret; }"


def by_address():
    driver = ctypes.CDLL("libcuda.so.1")
    context, module, function, launch = (ctypes.c_void_p() for _ in range(4))
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    assert driver.cuModuleLoadData(ctypes.byref(module), PTX) == 0
    assert driver.cuModuleGetFunction(ctypes.byref(function), module, b"by_address") == 0
    pointer = ctypes.c_void_p
    signature = ctypes.CFUNCTYPE(ctypes.c_int, pointer, *[ctypes.c_uint] * 7, *[pointer] * 3)
    for flags in [1, 2] * (LAUNCHES // 2):  # the legacy stream, and the per-thread one
        request = b"cuLaunchKernel", ctypes.byref(launch), 12000, ctypes.c_uint64(flags), None
        assert driver.cuGetProcAddress_v2(*request) == 0
        assert signature(launch.value)(function, 1, 1, 1, 1, 1, 1, 0, None, None, None) == 0
    assert driver.cuCtxSynchronize() == 0


def with_triton():
    import torch
    import triton

    global tl  # Triton looks a kernel's names up among the globals
    from triton import language as tl

    @triton.jit
    def triton_count(x):
        tl.store(x, tl.load(x) + 1)

    x = torch.zeros(1, device="cuda")
    for _ in range(LAUNCHES):
        triton_count[(1,)](x)
    assert x.item() == LAUNCHES


def xla():
    import jax

    step = jax.jit(lambda x: x * 2 + 1)
    x = jax.numpy.zeros(1024)
    for _ in range(LAUNCHES):
        x = step(x)
    assert x[0] == 2**LAUNCHES - 1


def runtime():
    """For comparison: these reach the driver too, and must be counted once."""
    import torch

    x = torch.zeros(1024, device="cuda")
    for _ in range(LAUNCHES):
        x.cos_()


globals()[sys.argv[1]]()
