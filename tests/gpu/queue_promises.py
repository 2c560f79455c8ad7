"""What a job can observe of its own launches: queue_promises.py EXTENSION PART..."""

import ctypes
import sys
import time
import traceback
import zlib

import torch
from queue_support import WORDS, Extension, expect_progress, launcher_ns, tell
from torch.profiler import ProfilerActivity, profile

extension = Extension(sys.argv[1])
buffer = torch.zeros(WORDS, dtype=torch.int32, device="cuda")


def error_of(call):
    """Returns the error's type and first line, and the line of this file that raised it."""
    try:
        call()
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = [frame.line for frame in frames if frame.filename == __file__][-1]
        return type(error).__name__, str(error).splitlines()[0], line
    return None


def bad_launches():
    def launch(blocks=16, rows=1, threads=256, shared_bytes=0):
        address = ctypes.c_void_p(buffer.data_ptr())
        return extension.library.try_launch(address, blocks, rows, threads, shared_bytes)

    statuses = {
        "no blocks": launch(blocks=0),
        "too many blocks": launch(blocks=1 << 31),
        "too many rows": launch(rows=1 << 16),
        "too many threads": launch(threads=2048),
        "too much shared memory": launch(shared_bytes=64 << 10),
    }
    extension.library.allow_shared_bytes(64 << 10)
    assert not any(launch(shared_bytes=64 << 10) for _ in range(3))
    extension.library.allow_shared_bytes(1 << 10)
    statuses["shared memory no longer allowed"] = launch(shared_bytes=64 << 10)
    assert launch() == 0
    torch.cuda.synchronize()
    return statuses


def bad_launch_from_python():
    import cupy

    kernel = cupy.RawKernel('extern "C" __global__ void nothing() {}', "nothing")

    def launches():
        for _ in range(100):
            kernel((1,), (32,), ())
        kernel((1, 1 << 16), (32,), ())
        torch.cuda.synchronize()

    return error_of(launches)


def transfers():
    """No size comes twice. The last calls of each kind reach just past the memory."""
    driver, word, size = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint64, 2 << 20
    plain, reserved, handle = word(), word(), word()
    on_device, writable = (ctypes.c_int * 8)(1, 0, 1), (ctypes.c_int * 3)(1, 0, 3)
    assert not (
        driver.cuMemAlloc_v2(ctypes.byref(plain), word(size))
        or driver.cuMemAddressReserve(ctypes.byref(reserved), word(2 * size), *[word()] * 3)
        or driver.cuMemCreate(ctypes.byref(handle), word(size), on_device, word())
        or driver.cuMemMap(reserved, word(size), word(), handle, word())
        or driver.cuMemSetAccess(reserved, word(size), writable, word(1))
    )

    def statuses(start, count):
        a, b = word(plain.value + start), word(reserved.value + start)
        return [
            driver.cuMemsetD8Async(a, start % 251, word(count), None),
            driver.cuMemcpyDtoDAsync_v2(b, a, word(count), None),
            driver.cuMemsetD8Async(b, start % 241, word(count // 2), None),
        ]

    assert not any(any(statuses(start, size - start)) for start in range(1000))
    written = ctypes.create_string_buffer(size)
    assert not driver.cuMemcpyDtoH_v2(written, reserved, word(size))
    past = statuses(size - 8, 32)
    past.append(driver.cuMemcpyDtoDAsync_v2(plain, word(reserved.value + 8), word(size), None))
    return {"digest": zlib.crc32(written.raw), "past": past}


def polling():
    """Between a launch and its result the job makes no call at all."""
    stamp = torch.zeros(1, dtype=torch.int64).pin_memory()
    view = stamp.numpy()
    for number in range(20):
        view[0] = 0
        extension.launch_many(buffer, number)
        extension.stamp_after(stamp, 0)
        while not view[0]:
            time.sleep(1e-4)
    return True


def event_times():
    """Kernels read the GPU's clock on both sides of each event, with long kernels around them."""
    stamps = torch.zeros(4, dtype=torch.int64, device="cuda")
    rows = []
    for _ in range(5):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        extension.launch_many(buffer, 200)
        extension.stamp_after(stamps[0], 2_000_000)
        start.record()
        extension.stamp_after(stamps[1], 0)
        extension.launch_many(buffer, 200)
        extension.stamp_after(stamps[2], 2_000_000)
        end.record()
        extension.stamp_after(stamps[3], 0)
        extension.stamp_after(stamps.new_empty(1), 2_000_000)
        before, first, last, after = stamps.tolist()
        rows.append([(last - first) / 1e6, start.elapsed_time(end), (after - before) / 1e6])
    return rows


def idle():
    extension.launch_many(buffer, 1000)
    time.sleep(0.5)
    before = launcher_ns(), time.process_time()
    time.sleep(1)
    return {"launcher_ns": launcher_ns() - before[0], "seconds": time.process_time() - before[1]}


def profiler():
    def step():
        x.grad = None
        (x @ x).cumsum(0).flip(1).backward(gradient)
        x.grad.cos().cumsum(0)

    x, gradient = (torch.randn(256, 256, device="cuda", requires_grad=g) for g in (True, False))
    for _ in range(3):
        step()
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiled:
        step()
        torch.cuda.synchronize()
    events = sorted(profiled.events(), key=lambda event: event.time_range.start)
    operators = (event for event in events if event.name.startswith("aten::"))
    return [[event.name, kernel.name] for event in operators for kernel in event.kernels]


def launcher_work():
    before = launcher_ns()
    extension.launch_many(buffer, 30_000)
    torch.cuda.synchronize()
    return launcher_ns() - before


def device_assert():
    x = torch.zeros(8, device="cuda")
    good, bad = (torch.tensor([index], device="cuda") for index in (1, 99))

    def launches():
        for index in [good] * 100 + [bad]:
            x.gather(0, index)
        torch.cuda.synchronize()

    return error_of(launches)


for part in sys.argv[2:]:
    expect_progress()
    tell(part, globals()[part]())
