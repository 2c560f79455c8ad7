"""A checkpointed DDP job for torchrun. Each rank prints its substitutions in each step."""

import argparse
import json
import os
import subprocess
import time

import torch
import torch.distributed as dist
from torch.profiler import ProfilerActivity, profile
from torch.utils.checkpoint import checkpoint


class Mixer(torch.nn.Module):
    def __init__(self, reentrant):
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(256, 256) for _ in range(3))
        self.reentrant = reentrant

    def forward(self, x):
        def block(layer, x):
            return layer(x).transpose(1, 2).contiguous().tanh()

        for layer in self.layers:
            x = checkpoint(block, layer, x, use_reentrant=self.reentrant)
        return x


def substitutions_by_step(events):
    """Steps are cut at the optimiser, apart from how Shunt finds them."""
    counts = [0]
    for event in sorted(events, key=lambda event: event.time_range.start):
        counts[-1] += event.name.startswith("shunt_permute")
        if "FusedAdam" in event.name:
            counts.append(0)
    return counts[:-1]


parser = argparse.ArgumentParser()
parser.add_argument("backend")
parser.add_argument("steps", type=int)
parser.add_argument("--reentrant", action="store_true")
parser.add_argument("--switch-off", nargs=2, metavar=("STEP", "SHUNT"))
options = parser.parse_args()

torch.cuda.set_device(0)
dist.init_process_group(options.backend)
model = torch.nn.parallel.DistributedDataParallel(Mixer(options.reentrant).cuda())
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
with profile(activities=[ProfilerActivity.CUDA]) as profiler:
    for step in range(options.steps):
        output = model(torch.randn(16, 256, 256, device="cuda", requires_grad=True))
        if options.switch_off and step == int(options.switch_off[0]):
            subprocess.run([options.switch_off[1], "ctl", "off"], check=True, capture_output=True)
            time.sleep(1)
        # A mean's gradient is constant, so its kernel would be tried again in later steps.
        output.backward(output.detach())
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()
os.write(2, f"\nsteps: {json.dumps(substitutions_by_step(profiler.events()))}\n".encode())
dist.destroy_process_group()
