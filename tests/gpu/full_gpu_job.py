"""Fills the GPU before the first call that wants scratch, as PyTorch's allocator often does."""

import sys

import torch

LEFT = 64 << 20  # for the vendor's kernels, which load lazily

sys.stdin.read()  # The test ends this input when the GPU is free.
torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
a, b, x = (
    torch.randint(-2, 3, shape, device="cuda", dtype=torch.bfloat16)
    for shape in [(4096, 768), (768, 30001), (65536, 256)]
)
expected = [(a.double() @ b.double()).bfloat16(), x.double().sum(0).bfloat16(), x.cpu().T.cuda()]
results = [torch.zeros(e.shape, device="cuda", dtype=e.dtype) for e in expected]
a[:64] @ a[:64].T  # cuBLAS takes its own workspace
torch.cuda.empty_cache()

hoard = []
for size in 1 << 30, 32 << 20:
    while torch.cuda.mem_get_info()[0] > size + LEFT:
        hoard.append(torch.empty(size, device="cuda", dtype=torch.uint8))
hoard[0] = None  # PyTorch keeps this for its temporaries, out of the driver's reach
torch.mm(a, b, out=results[0])
torch.sum(x, 0, out=results[1])
results[2].copy_(x.T)
torch.cuda.synchronize()

hoard.clear()
torch.cuda.empty_cache()
assert all(map(torch.equal, results, expected))
