"""A JAX training step with and without Shunt: right, and not slower."""

import sys
import time
from collections.abc import Callable
from functools import cache
from statistics import median
from typing import Any

from arms import Worker, serve, verdict

TOKENS, HIDDEN, LAYERS, WORDS = 4096, 768, 4, 50257
ROUNDS, STEPS = 5, 6
NOISE = 0.02
Step = Callable[[], Any]


@cache
def build() -> Step:
    """A stack of MLPs between tied embeddings, with GPT-2's vocabulary."""
    import jax
    import jax.numpy as jnp
    import numpy as np

    generator = np.random.default_rng(0)
    shapes = [(WORDS, HIDDEN), *[(HIDDEN, 4 * HIDDEN), (4 * HIDDEN, HIDDEN)] * LAYERS]
    weights = [jax.device_put(0.02 * generator.standard_normal(s, np.float32)) for s in shapes]
    words, labels = jax.device_put(generator.integers(0, WORDS, (2, TOKENS), np.int32))

    def loss(weights: list[Any]) -> Any:
        table, *layers = (weight.astype(jnp.bfloat16) for weight in weights)
        x = table[words]
        for up, down in zip(layers[::2], layers[1::2], strict=True):
            x += jax.nn.gelu(x @ up) @ down
        scores = jax.nn.log_softmax((x @ table.T).astype(jnp.float32))
        return -jnp.take_along_axis(scores, labels[:, None], axis=1).mean()

    def step(weights: list[Any]) -> tuple[Any, list[Any]]:
        value, gradients = jax.value_and_grad(loss)(weights)
        return value, [w - 10 * g for w, g in zip(weights, gradients, strict=True)]

    compiled = jax.jit(step)

    def run() -> Any:
        value, weights[:] = compiled(weights)
        return value

    return run


def measure(steps: int) -> dict[str, float]:
    step = build()
    step().item()
    start = time.perf_counter()
    loss = [step() for _ in range(steps)][-1].item()
    return {"loss": loss, "ms": (time.perf_counter() - start) * 1000 / steps}


def main() -> None:
    arms = "stock", "on"
    workers = [Worker(__file__, arm, XLA_PYTHON_CLIENT_PREALLOCATE="false") for arm in arms]
    rounds = [[worker.ask(steps=STEPS) for worker in workers] for _ in range(ROUNDS)]
    stock, shunt = (median(row["ms"] for row in arm) for arm in zip(*rounds, strict=True))
    expected, loss = (row["loss"] for row in rounds[-1])
    met = shunt <= (1 + NOISE) * stock and abs(loss / expected - 1) < NOISE
    print(f"stock {stock:.2f} ms, loss {expected:.4f}")
    print(f"Shunt {shunt:.2f} ms, loss {loss:.4f}: {verdict(met)}")
    for worker in workers:
        worker.close()


if __name__ == "__main__":
    if "--serve" in sys.argv:
        serve(measure)
    else:
        main()
