"""Runs so many random programs in PyTorch, and prints their digests."""

import ctypes
import json
import math
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import torch.nn.functional as F

sys.path.append(str(Path(__file__).resolve().parents[1] / "fusion"))

from programs import Program

BITS = {2: torch.int16, 4: torch.int32}


class Machine:
    # A race between threads shows only in a kernel whose blocks do not all run at once.
    shapes = ((4, 4, 8), (3, 5, 7), (64, 64, 64), (8, 512, 512), (1024, 1024), (37, 129), (4099,))
    types = (torch.float32, torch.float32, torch.bfloat16, torch.bfloat16, torch.float16)
    unary = (
        lambda x: x * 0.7,
        lambda x: x + 1.5,
        lambda x: 1 - x,
        lambda x: x**2,
        lambda x: x.abs().sqrt(),
        lambda x: (x * x + 0.1).rsqrt(),
        lambda x: x.clamp(-0.5, 2),
        lambda x: F.gelu(x, approximate="tanh"),
        lambda x: x.masked_fill(x > 0.5, -2.0),
        # This reads the same bytes as another type.
        lambda x: (x.bfloat16() * 1.5).view(torch.float16).clamp(-4, 4),
        torch.clone,
        torch.neg,
        torch.tanh,
        torch.sigmoid,
        torch.relu,
        F.gelu,
        F.silu,
        lambda x: x * x.float().square().mean(-1, keepdim=True).add(1e-5).rsqrt(),
        lambda x: x - x.sum(-1, keepdim=True) / 64,
        lambda x: x + x.sum(0) / 64,
        lambda x: x + (x * x).mean(0),
        lambda x: x.roll(3, -1),
        lambda x: x.roll(-1, 0),
        lambda x: F.layer_norm(x, x.shape[-1:], *[x.flatten()[: x.shape[-1]].clone()] * 2),
        lambda x: x.softmax(-1),
        lambda x: F.layer_norm(x, x.shape[-1:]),
        lambda x: F.dropout(x, 0.2),
        lambda x: torch.cat([part * 0.5 for part in reversed(x.chunk(2, -1))], -1),
    )
    binary = (
        torch.add,
        torch.mul,
        torch.sub,
        lambda x, y: torch.add(x, y, alpha=-0.3),
        lambda x, y: x / (y * y + 1),
        lambda x, y: torch.where(x > y, x, y),
        lambda x, y: torch.addcmul(x, x, y, value=0.25),
        lambda x, y: torch.lerp(x, y.to(x.dtype), 0.1),
    )
    updates = (
        torch.Tensor.add_,
        torch.Tensor.mul_,
        torch.Tensor.copy_,
        lambda x, y: x.mul_(0.9),
        lambda x, y: x.fill_(0.625),
        lambda x, y: x.zero_().add_(y),
    )
    permute, address = staticmethod(torch.permute), staticmethod(torch.Tensor.data_ptr)
    is_contiguous = staticmethod(torch.Tensor.is_contiguous)

    def __init__(self):
        torch.manual_seed(0)
        most = max(map(math.prod, self.shapes)) + 1000
        noise = torch.randn(most, device="cuda")
        self.values = {dtype: noise.to(dtype) for dtype in self.types}
        self.weights = torch.randint(1, 2**30, (most,), device="cuda")
        self.thread, self.stream = ThreadPoolExecutor(1), torch.cuda.Stream()
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.libraries = [self.matmul, lambda x: x - x.amax(-1, keepdim=True), self.shared]

    def noise(self, shape, dtype, start):
        return self.values[dtype][start : start + math.prod(shape)].view(shape).clone()

    def empty(self, shape, dtype):
        return torch.empty(shape, dtype=dtype, device="cuda")

    def copy_of(self, tensor, dtype):
        return self.empty(tensor.shape, dtype).copy_(tensor)

    def matmul(self, tensor):
        size = tensor.shape[-1]
        return tensor @ self.noise((size, size), tensor.dtype, 0) / size if size < 600 else -tensor

    def shared(self, tensor):
        tensor.record_stream(self.stream)
        return torch.from_dlpack(tensor * 2) + 1

    def read_address(self, address, out):
        stream = torch.cuda.current_stream().cuda_stream
        words = map(ctypes.c_size_t, (out.data_ptr(), address, out.nbytes, stream))
        assert self.driver.cuMemcpyDtoDAsync_v2(*words) == 0

    def on_other_thread(self, work):
        self.thread.submit(work).result()

    def on_other_stream(self, work):
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            work()
        torch.cuda.current_stream().wait_stream(self.stream)

    def digest(self, tensors):
        bits = [tensor.view(BITS[tensor.itemsize]).flatten() for tensor in tensors]
        return sum((flat * self.weights[: len(flat)]).sum() for flat in bits)


def transpose_onto_freed_input():
    """Few random programs have a race that a GPU is sure to lose. Fused, this one would."""
    torch.cuda.empty_cache()
    source = torch.randn(4096, 4096, device="cuda")
    scaled = source.T * 0.7
    del source
    result = scaled.contiguous()
    del scaled
    return result.view(torch.int32).amax(0).sum()


if __name__ == "__main__":
    machine = Machine()
    machine.thread.submit(lambda: torch.ones(1, device="cuda")).result()
    digests = [transpose_onto_freed_input() for _ in range(12)]
    digests += [Program(machine, seed).run() for seed in range(int(sys.argv[1]))]
    print(json.dumps({"digests": torch.stack(digests).tolist()}))
