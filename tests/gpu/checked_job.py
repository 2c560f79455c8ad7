"""Calls of every kind that shadow checks cover, small and large, in place and not.

Prints a digest of the results, which checking must not change.
"""

import hashlib
import time

import torch

torch.manual_seed(0)
digest = hashlib.sha256()


def keep(result):
    digest.update(result.contiguous().view(-1).view(torch.uint8).cpu().numpy())


def random(*shape, dtype=torch.bfloat16):
    return torch.randn(*shape, device="cuda").to(dtype)


def elementwise(rows, columns):
    x, y = random(rows, columns), random(columns, rows)
    keep(y.T.contiguous())
    keep(x.add_(y.T))
    keep(x[:, 1:].mul_(random(columns - 1)))
    keep(x.add_(random(rows, columns, dtype=torch.float32)))
    keep(random(2, rows * columns).mul_(random(2, 1)))
    keep(random(rows, 40, 12).permute(2, 0, 1).contiguous())


def sums():
    for dtype in torch.bfloat16, torch.float16, torch.float32:
        x = random(16384, 768, dtype=dtype)
        keep(x.sum(0))
        keep(x.mean(0))
        keep(torch.cat([x, -x]).sum(0))  # all that is left is rounding
        keep((x + 3).view(64, 256, 768).sum((0, 1)))


def norms():
    for dtype in torch.bfloat16, torch.float32:
        norm = torch.nn.LayerNorm(96, device="cuda", dtype=dtype)
        x = random(65536, 96, dtype=dtype).requires_grad_()
        y = norm(x)
        y.backward(random(65536, 96, dtype=dtype))
        for result in y.detach(), x.grad, norm.weight.grad, norm.bias.grad:
            keep(result)


def matmuls():
    x, weight = random(4096, 768), random(10001, 768)
    logits = x @ weight.T
    keep(logits)
    keep(logits @ weight)
    keep(weight.addmm_(logits.T, x, alpha=0.01))
    keep(logits.addmm_(x, weight.T))
    keep(torch.nn.functional.linear(x, weight, random(10001)))
    keep(torch.bmm(random(512, 8, 1024), random(1024, 1024).expand(512, -1, -1)))


def captured():
    x = random(640, 1000)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x.T.contiguous()
    graph.replay()
    keep(y)


for _ in range(2):
    elementwise(700, 900)
    elementwise(4099, 2050)
    sums()
    norms()
    matmuls()
    captured()
    time.sleep(0.3)
print("digest", digest.hexdigest())
