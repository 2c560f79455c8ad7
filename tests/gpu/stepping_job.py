"""Trains a small model whose step has chains, a permute and many launches. Prints a digest of its
weights, and the median ms of its last steps."""

import hashlib
import json
import sys
import time
from statistics import median

import torch
from torch import nn

torch.manual_seed(0)
layers = nn.ModuleList(nn.Linear(512, 512, bias=False) for _ in range(4)).cuda()
optimizer = torch.optim.AdamW(layers.parameters(), 1e-4)
x = torch.randn(16384, 512, device="cuda")
torch.backends.cuda.matmul.allow_tf32 = True
print("ready", flush=True)
sys.stdin.read()

times = []
for _ in range(int(sys.argv[1])):
    began, h = time.perf_counter(), x
    for layer in layers:
        h = layer(h)
        h = 0.5 * h * (1 + torch.tanh(0.8 * (h + 0.04 * h**3))) + x
        h = h.view(128, 128, 512).permute(2, 0, 1).contiguous().view(16384, 512)
    (h * h).backward(x)
    optimizer.step()
    optimizer.zero_grad()
    torch.cuda.synchronize()
    times.append(1000 * (time.perf_counter() - began))
weights = b"".join(weight.detach().cpu().numpy().tobytes() for weight in layers.parameters())
print(json.dumps({"digest": hashlib.sha256(weights).hexdigest(), "ms": median(times[-10:])}))
