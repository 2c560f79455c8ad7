"""Trains two small models for 50 steps with deterministic algorithms, and prints their losses.

    python drifting_job.py RUN...

A run is "plain", "hasty" for a learning rate that is 10% too high, or a seed for nudged weights.
"""

import json
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))

from jobs import nudge_weights

STEPS, WIDTH, HEADS, WORDS = 50, 256, 4, 5003


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS)
        self.norm, self.scale = nn.LayerNorm(WIDTH), nn.Parameter(torch.ones(WIDTH))
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH), nn.Dropout(0.1)
        )

    def forward(self):
        words = (WORDS ** torch.rand(32, 128, device="cuda")).long() - 1
        x = self.embed(words)
        q, k, v = self.qkv(self.norm(x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(((q @ k.mT / 8).softmax(-1) @ v).transpose(1, 2).flatten(2))
        x = x + self.mlp(self.scale * x * (x.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt())
        return F.cross_entropy(self.head(x).flatten(0, 1), words.flatten())


class Denoiser(nn.Sequential):
    def __init__(self):
        super().__init__(
            *(nn.Conv2d(3, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU()),
            *(nn.Conv2d(64, 64, 3, padding=1), nn.GroupNorm(8, 64), nn.SiLU()),
            nn.Conv2d(64, 3, 3, padding=1),
        )

    def forward(self):
        image, noise = torch.randn(2, 32, 3, 32, 32, device="cuda")
        return F.mse_loss(super().forward(image + noise), noise)


def losses(build, run):
    torch.manual_seed(0)
    model = build().to("cuda")
    if run.isdigit():
        nudge_weights(model, int(run))
    optimizer = torch.optim.AdamW(model.parameters(), 1.1e-3 if run == "hasty" else 1e-3)
    found = []
    for _ in range(STEPS):
        with torch.autocast("cuda", torch.bfloat16):
            loss = model()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        found.append(loss.detach())
    return torch.stack(found).tolist()


torch.use_deterministic_algorithms(True)
runs = {kind.__name__: [losses(kind, run) for run in sys.argv[1:]] for kind in (Decoder, Denoiser)}
print("found", json.dumps(runs))
