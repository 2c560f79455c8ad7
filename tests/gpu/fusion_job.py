"""GPT-2's GELU with its gradient, and a chain that is transposed, ragged and misaligned.

It prints digests of the results, and the peak of memory. With --profile it also prints each
operator's kernels, and with --pool it allocates from a MemPool.
"""

import contextlib
import json
import math
import sys

import torch
from torch.profiler import profile


def work(x, odd):
    inner = math.sqrt(2 / math.pi) * (x + 0.044715 * torch.pow(x, 3.0))
    y = 0.5 * x * (1.0 + torch.tanh(inner))
    (gradient,) = torch.autograd.grad(y, x, y.detach())
    gradient.sum()
    lone = torch.sigmoid(odd)
    lone.sum()
    return [y, gradient, lone, (odd[1:, 1:].t().contiguous() * odd[0, 1:, None]).relu_().half()]


def digest(tensor):
    bits = tensor.detach().flatten().view(torch.uint8).long()
    return int((bits * torch.arange(1, len(bits) + 1, device="cuda")).sum())


def main():
    torch.manual_seed(0)
    x = torch.randn(300, 3072, device="cuda", dtype=torch.bfloat16, requires_grad=True)
    odd = torch.randn(131, 67, device="cuda")
    for _ in range(4):
        results = work(x, odd)
        torch.cuda.synchronize()
    answer = {"peak": [torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()]}
    if "--profile" in sys.argv:
        with profile() as profiler:
            results = work(x, odd)
            torch.cuda.synchronize()
        events = profiler.events()
        answer["kernels"] = [[e.name, kernel.name] for e in events for kernel in e.kernels]
    print(json.dumps(answer | {"digests": [digest(result) for result in results]}))


if __name__ == "__main__":
    pool = torch.cuda.MemPool() if "--pool" in sys.argv else None
    with torch.cuda.use_mem_pool(pool) if pool else contextlib.nullcontext():
        main()
