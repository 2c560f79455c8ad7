"""The stand-in driver's graphs and allocations, as a job reaches them."""

import ctypes
from ctypes import CFUNCTYPE, byref, c_bool, c_int, c_size_t, c_uint64, c_void_p

from fake_torch import STANDINS

OUT_OF_MEMORY, UPDATE_FAILURE, TOPOLOGY_CHANGED = 2, 910, 2
DEVICE_LAUNCH = 4
# These are the ways to capture a graph that the job may then edit.
EDITORS = "keep_graph", "debug_mode", "unknown_constructor", "driver"

driver = ctypes.CDLL(str(STANDINS / "libcuda.so.1"))
driver.standin_follows.restype = c_bool
pytorch = ctypes.CDLL(str(STANDINS / "libcuda_graph.so"))


def capture(work, stream=0, by="pytorch"):
    """`by` is "pytorch", or one of EDITORS."""
    graph = c_void_p()
    if by == "driver":
        assert driver.cuStreamBeginCapture_v2(c_void_p(stream), 0) == 0
    else:
        pytorch.torch_begin_capture(c_void_p(stream), *(by == way for way in EDITORS[:3]))
    work()
    assert driver.cuStreamEndCapture(c_void_p(stream), byref(graph)) == 0
    return graph


def instantiate(graph, flags=0):
    executable = c_void_p()
    assert driver.cuGraphInstantiateWithFlags(byref(executable), graph, c_uint64(flags)) == 0
    return executable


def launch(executable, stream=0):
    assert driver.cuGraphLaunch(executable, c_void_p(stream)) == 0


def update(executable, graph):
    """The status, and the reason for a failure."""
    details = (c_int * 6)()
    return driver.cuGraphExecUpdate_v2(executable, graph, details), details[0]


def free_memory():
    free, total = c_size_t(), c_size_t()
    assert driver.cuMemGetInfo_v2(byref(free), byref(total)) == 0
    return free.value


def allocate(size, route):
    """cuMemAlloc's status: by dlsym, by cuGetProcAddress, or from a library that links it."""
    function = driver.cuMemAlloc_v2
    if route == "by_address":
        address = c_void_p()
        driver.cuGetProcAddress_v2(b"cuMemAlloc", byref(address), 13000, c_uint64(0), None)
        function = CFUNCTYPE(c_int, c_void_p, c_size_t)(address.value)
    elif route == "linked":
        function = ctypes.CDLL(str(STANDINS / "libcudart.so.13")).cudaMalloc
    return function(byref(c_void_p()), c_size_t(size))
