"""One of two NCCL ranks on one GPU: queue_ranks.py EXTENSION STORE RANK PART..."""

import hashlib
import os
import resource
import signal
import subprocess
import sys
import time
from datetime import timedelta
from itertools import cycle
from pathlib import Path

import torch
import torch.distributed as dist
from queue_support import WORDS, Extension, expect_progress, launcher_ns, tell
from torch import nn
from torch.distributed.fsdp import fully_shard

SHUNT = Path(__file__).resolve().parents[2] / "build" / "shunt"
STEPS, WIDTH, LATE_SECONDS = 6, 256, 2
# This is more than the driver's queue and Shunt's hold together.
FLOOD = 30_000
SETTINGS = cycle([["off"], ["exact"], ["observe"], ["exact"]])
extension, store, rank = Extension(sys.argv[1]), sys.argv[2], int(sys.argv[3])


def layers(seed=0):
    torch.manual_seed(seed)
    pairs = ((nn.Linear(WIDTH, WIDTH), nn.GELU()) for _ in range(3))
    return nn.Sequential(*(module for pair in pairs for module in pair)).cuda()


def batch():
    return torch.randn(512, WIDTH, device="cuda")


def data_parallel(model):
    def backward():
        x = batch()
        loss = (model(x) - x).square().mean()
        loss.backward()
        return loss.detach()

    return model, backward


def ddp():
    return data_parallel(nn.parallel.DistributedDataParallel(layers()))


def fsdp():
    model = layers()
    for module in (*model[::2], model):
        fully_shard(module)
    return data_parallel(model)


def pipeline():
    model = layers(seed=rank)

    def first_stage():
        output, gradient = model(batch()), batch()
        dist.send(output.detach(), 1)
        dist.recv(gradient, 1)
        output.backward(gradient)
        return gradient.square().sum()

    def last_stage():
        x = batch()
        dist.recv(x, 0)
        loss = model(x.requires_grad_()).square().mean()
        loss.backward()
        dist.send(x.grad, 0)
        return loss.detach()

    return model, last_stage if rank else first_stage


def train(kind, switching):
    """Each rank follows the control file by itself, so their modes can differ for a step."""
    model, backward = kind()
    optimizer = torch.optim.AdamW(model.parameters())
    torch.manual_seed(rank)
    losses = []
    for step in range(STEPS * (2 if switching else 1)):
        if switching and rank == 0 and step % 3 == 0:
            subprocess.run([SHUNT, "ctl", *next(SETTINGS)], check=True, capture_output=True)
        losses.append(backward())
        optimizer.step()
        optimizer.zero_grad()
        time.sleep(0.12 if switching else 0)
    return torch.stack(losses).tolist()


def warm_buffer():
    buffer = torch.full((WORDS,), rank, dtype=torch.int32, device="cuda")
    for _ in range(3):
        dist.all_reduce(buffer)
        extension.burst(buffer, rank)
    torch.cuda.synchronize()
    return buffer


def late():
    """Rank 0 launches behind a collective that rank 1 has yet to join, until it has to wait."""
    buffer = warm_buffer()
    time.sleep(LATE_SECONDS * rank)
    began = time.monotonic()
    dist.all_reduce(buffer)
    extension.launch_many(buffer, 1 if rank else FLOOD)
    tell("was_held_up", time.monotonic() - began > LATE_SECONDS / 2)
    dist.all_reduce(buffer)
    return hashlib.sha1(buffer.cpu().numpy()).hexdigest()


def death():
    buffer = warm_buffer()
    tell("launcher_ns", launcher_ns())
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    dist.distributed_c10d._set_pg_timeout(timedelta(seconds=3))
    if rank == 1:
        time.sleep(1)
        os.kill(os.getpid(), signal.SIGKILL)
    dist.all_reduce(buffer)
    extension.launch_many(buffer, FLOOD)
    torch.cuda.synchronize()
    time.sleep(60)


expect_progress()
torch.cuda.set_device(0)
dist.init_process_group("nccl", store=dist.FileStore(store, 2), rank=rank, world_size=2)
for part in sys.argv[4:]:
    expect_progress()
    name, switching, _ = part.partition("_switching")
    function = globals()[name]
    tell(part, function() if function in (late, death) else train(function, switching))
dist.destroy_process_group()
