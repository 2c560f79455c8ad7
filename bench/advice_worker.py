"""Five small jobs, each as written and with the report's advice followed. advice.py starts this."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any

import torch
import torch.nn.functional as F
import torchvision
from arms import serve
from torch import Tensor, nn
from training_worker import step_times

Step = Callable[[], Any]
PROFILED_SECONDS = 1.5


def trainer(model: nn.Module, loss: Callable[[], Tensor], shows_steps: bool) -> Step:
    """Shunt finds no steps in single-tensor SGD, so the changed job leaves the profile alone."""
    optimizer = torch.optim.SGD(model.parameters(), 1e-6, foreach=shows_steps)

    def step() -> None:
        loss().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def mlp(width: int, layers: int, dtype: torch.dtype) -> nn.Sequential:
    blocks = (nn.Sequential(nn.Linear(width, width), nn.GELU()) for _ in range(layers))
    return nn.Sequential(*blocks).to(dtype)


def layouts(follows: bool) -> Step:
    layout = torch.channels_last if follows else torch.contiguous_format
    model = torchvision.models.vgg16().features.to(torch.bfloat16, memory_format=layout)
    x = torch.randn(64, 3, 224, 224).to(torch.bfloat16, memory_format=layout)
    return trainer(model, lambda: model(x).mean(), not follows)


def f32(follows: bool) -> Step:
    torch.set_float32_matmul_precision("high" if follows else "highest")
    model, x = mlp(2048, 8, torch.float32), torch.randn(8192, 2048)
    return trainer(model, lambda: model(x).mean(), not follows)


def mask(follows: bool) -> Step:
    torch.backends.cuda.enable_cudnn_sdp(False)
    model, x = mlp(1024, 8, torch.bfloat16), torch.randn(8, 2048, 1024).bfloat16()
    allowed = None if follows else torch.ones(8, 1, 2048, 2048, dtype=torch.bool).tril()

    def loss() -> Tensor:
        h = x
        for block in model:
            q = block(h).unflatten(2, (16, 64)).transpose(1, 2)
            h = (
                F.scaled_dot_product_attention(q, q, q, allowed, is_causal=follows)
                .transpose(1, 2)
                .flatten(2)
            )
        return h.mean()

    return trainer(model, loss, not follows)


def host(follows: bool) -> Step:
    model, x = mlp(512, 100, torch.bfloat16), torch.randn(256, 512).bfloat16()
    step = trainer(model, lambda: model(x).mean(), True)
    if not follows:
        return step
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        model.zero_grad()
        model(x).mean().backward()
        model.zero_grad()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def reads(follows: bool) -> Step:
    model, x = mlp(2048, 48, torch.bfloat16), torch.randn(16384, 2048).bfloat16()

    def loss() -> Tensor:
        h = x
        for block in model:
            h = block(h)
            largest = h[0].detach().abs().max()
            if not follows:
                largest.item()
        return h.mean()

    return trainer(model, loss, not follows)


def step_ms(step: Step, seconds: float) -> float:
    began = time.perf_counter()
    for _ in range(3):
        step()
    while time.perf_counter() - began < seconds:
        step()
    return median(step_times(step, 7)[0])


def answer(request: str, job: str = "") -> Any:
    if request == "ready":
        return None
    build = globals()[job]
    with torch.device("cuda"):
        steps = build(False)
    before = step_ms(steps, PROFILED_SECONDS)
    with torch.device("cuda"):
        steps = build(True)
    return before, step_ms(steps, 0), torch.cuda.get_device_name()


if __name__ == "__main__":
    serve(answer)
