"""The stand-in driver's graphs and allocations, as a job reaches them."""

import ctypes
from ctypes import CFUNCTYPE, byref, c_bool, c_int, c_size_t, c_uint64, c_void_p

from fake_torch import STANDINS

OUT_OF_MEMORY, UPDATE_FAILURE, TOPOLOGY_CHANGED = 2, 910, 2
DEVICE_LAUNCH = 4
driver = ctypes.CDLL(str(STANDINS / "libcuda.so.1"))
driver.standin_follows.restype = c_bool
pytorch = ctypes.CDLL(str(STANDINS / "libcuda_graph.so"))


def capture(work, stream=0, minor=11, keep_graph=False, debug_mode=False):
    """Captures as that release of PyTorch does, or with a `minor` of None as any other program."""
    graph = c_void_p()
    if minor is None:
        assert driver.cuStreamBeginCapture_v2(c_void_p(stream), 0) == 0
    else:
        pytorch.torch_begin_capture(c_void_p(stream), minor, keep_graph, debug_mode)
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
