"""Finds the largest allocation that succeeds once scratch is in use: memory_job.py eager|graphed.

Prints it in MiB. Then it computes, and loads new kernels, with hardly any memory left.
"""

import ctypes
import sys

import torch

MIB = 1 << 20
ROOM_MIB = 4096  # The rest of the GPU is filled once, which keeps the search short.
SPARE_MIB = 160  # PyTorch's own sum needs 128.
runtime = ctypes.CDLL(f"libcudart.so.{torch.version.cuda.split('.')[0]}")


def take(mib):
    """PyTorch keeps the first of these blocks for its temporaries, out of the driver's reach."""
    blocks = [torch.empty(n * MIB, device="cuda", dtype=torch.uint8) for n in (SPARE_MIB, mib)]
    return blocks[1]


def fits(mib):
    try:
        take(mib)
        return True
    except torch.OutOfMemoryError:
        return False
    finally:
        torch.cuda.empty_cache()


def largest():
    low, high = 0, ROOM_MIB
    while high - low > 1:
        middle = (low + high) // 2
        work()
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low


sys.stdin.read()  # The test ends this input when the GPU is free.
g, t, x = (
    torch.randint(-2, 3, shape, device="cuda", dtype=torch.bfloat16)
    for shape in [(4096, 50257), (4096, 768), (65536, 256)]
)
expected = [(g.float().T @ t.float()).bfloat16(), x.float().sum(0).bfloat16()]
results = [torch.zeros_like(e) for e in expected]


def work():
    torch.mm(g.T, t, out=results[0])
    torch.sum(x, 0, out=results[1])


def check():
    for result in results:
        result.zero_()
    work()
    assert all(torch.equal(r.cpu(), e.cpu()) for r, e in zip(results, expected, strict=True))


check()
if sys.argv[1] == "graphed":
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    work = graph.replay
check()
torch.cuda.empty_cache()
rest_mib = torch.cuda.mem_get_info()[1] // MIB - ROOM_MIB
rest = torch.empty(rest_mib * MIB, device="cuda", dtype=torch.uint8)
most = largest()
print(most)

check()
hoard = take(most - 8)
check()
del hoard
torch.cuda.empty_cache()

# This leaves room for Shunt's scratch, which the vendors' libraries then need for themselves.
for _ in range(100):
    work()
hoard = take(most - 260)
stack_limit, per_thread_bytes = 0, 1800
assert runtime.cudaDeviceSetLimit(stack_limit, ctypes.c_size_t(per_thread_bytes)) == 0
assert runtime.cudaGetLastError() == 0
check()
