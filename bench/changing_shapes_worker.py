"""Training steps of given sizes. changing_shapes.py runs this several times for each arm."""

import gc
import os
import time
from collections.abc import Callable

import torch
from arms import serve
from transformers import AutoModelForCausalLM, GPT2Config, LlamaConfig, PretrainedConfig

Step = Callable[[int], None]

# Most of this model's launches can join chains, and it waits for its host.
SMALL_LLAMA = LlamaConfig(
    vocab_size=4096,
    hidden_size=512,
    intermediate_size=1376,
    num_hidden_layers=6,
    num_attention_heads=8,
)


def linear() -> Step:
    """A layer whose odd width misaligns all three of its products. The size is its rows."""
    layer = torch.nn.Linear(768, 1001, dtype=torch.bfloat16)
    x, gradient = (torch.randn(16000, width, dtype=torch.bfloat16) for width in (768, 1001))

    def step(rows: int) -> None:
        layer(x[:rows].requires_grad_()).backward(gradient[:rows])
        layer.zero_grad()

    return step


def language_model(config: PretrainedConfig, batch: int) -> Step:
    """The size is the length of the batch's sequences."""
    model = AutoModelForCausalLM.from_config(config).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    tokens = torch.randint(0, config.vocab_size, (batch * 1024,))

    def step(length: int) -> None:
        ids = tokens[: batch * length].view(batch, length)
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(input_ids=ids, labels=ids, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def elapsed_ms(step: Step, sizes: list[int]) -> float:
    torch.cuda.synchronize()
    began = time.perf_counter()
    for size in sizes:
        step(size)
    torch.cuda.synchronize()
    return (time.perf_counter() - began) * 1000


def main(batch: int) -> None:
    # cuDNN's attention plans each new length slowly, and a growing allocator calls the driver.
    # Both would hide Shunt's cost, so the one is off and the other gets its memory at the start.
    torch.backends.cuda.enable_cudnn_sdp(False)
    torch.empty((batch + 3) << 30, dtype=torch.uint8, device="cuda")
    torch.manual_seed(0)
    with torch.device("cuda"):
        steps = {
            "linear": linear(),
            "llama": language_model(SMALL_LLAMA, 2),
            "gpt2": language_model(GPT2Config(), batch),
        }
    gc.freeze()
    card = torch.cuda.get_device_name()
    serve(lambda job=None, sizes=(): elapsed_ms(steps[job], sizes) if job else card)


if __name__ == "__main__":
    main(int(os.environ["GPT2_BATCH"]))
