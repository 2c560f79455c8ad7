"""Launches that go straight to the driver, as Triton's and XLA's do, are counted by name."""

DRIVER = """
from ctypes import CFUNCTYPE, byref, c_char_p, c_int, c_uint64, c_void_p
torch = Torch()
driver = ctypes.CDLL("libcuda.so.1")
driver.standin_add_kernel.restype = c_void_p
CONFIG = struct.pack("7IPPI", 1, 1, 1, 32, 1, 1, 0, 0, 0, 0)

def kernel(name):
    return c_void_p(driver.standin_add_kernel(name, 0, None))

def get_address(name, flags=0, ask=driver.cuGetProcAddress_v2):
    address = c_void_p()
    return None if ask(name, byref(address), 13000, c_uint64(flags), None) else address.value

Extended = CFUNCTYPE(c_int, c_char_p, c_void_p, c_void_p, c_void_p)
Ask = CFUNCTYPE(c_int, c_char_p, c_void_p, c_int, c_uint64, c_void_p)
"""


def counted(job):
    return {row["name"]: row["forwarded"] for row in job.report["kernels"]}


def test_launches_through_dlsym_are_counted_and_shunts_own_are_not(run_job):
    job = run_job(
        DRIVER
        + """
plain, extended = kernel(b"triton_poi_fused_0"), kernel(b"loop_add_fusion")
for _ in range(3):
    assert driver.cuLaunchKernel(plain, 1, 1, 1, 32, 1, 1, 0, None, None, None) == 0
assert driver.cuLaunchKernelEx(CONFIG, extended, None, None) == 0
assert driver.standin_launch_count() == 4
assert torch.transpose()
"""
    )
    assert counted(job) == {"triton_poi_fused_0": 3, "loop_add_fusion": 1}
    assert sum(job.calls().values()) == 1


def test_the_driver_decides_which_function_a_request_means(run_job):
    job = run_job(
        DRIVER
        + """
ask_again = Ask(get_address(b"cuGetProcAddress"))
for name, flags, stream in (b"legacy", 0, 0), (b"per_thread", 2, STREAM_PER_THREAD):
    launch = Extended(get_address(b"cuLaunchKernelEx", flags, ask_again))
    assert launch(CONFIG, kernel(name), None, None) == 0
    assert torch.library.standin_last_stream() == stream
assert get_address(b"cuLaunchNothing") is None
""",
        SHUNT_MODE="observe",
    )
    assert counted(job) == {"legacy": 1, "per_thread": 1}


def test_a_pytorch_kernel_that_comes_through_the_driver_is_only_counted(run_job):
    job = run_job(
        DRIVER
        + """
assert torch.transpose()
(stub,) = torch.stubs.values()
handle = c_void_p.from_address(stub)
assert driver.cuLaunchKernel(handle, 1, 1, 1, 32, 1, 1, 0, None, None, None) == 0
assert torch.library.standin_last_kernel().decode() == COPY_KERNEL
"""
    )
    assert list(counted(job).values()) == [1]
