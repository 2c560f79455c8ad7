"""Training steps that a compiler has been over. compilers.py runs this for each job and arm."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any

from arms import serve

TOKENS, HIDDEN, LAYERS, WORDS = 4096, 768, 4, 50257
Step = Callable[[], Any]


def jax_step() -> Step:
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


def compiled_bert_step() -> Step:
    """The layers are compiled one by one, so that all twelve share one compilation."""
    import jobs
    from transformers import BertConfig, BertForMaskedLM

    def bert() -> jobs.Job:
        model = BertForMaskedLM(BertConfig())
        for part in *model.bert.encoder.layer, model.cls:
            part.compile()
        return jobs.language(model, 30522, 24, 512)

    return jobs.build(bert)


@cache
def build(job: str) -> Step:
    return {"jax": jax_step, "bert": compiled_bert_step}[job]()


def measure(job: str, steps: int) -> dict[str, float]:
    step = build(job)
    step().item()
    start = time.perf_counter()
    loss = [step() for _ in range(steps)][-1].item()
    return {"loss": loss, "ms": (time.perf_counter() - start) * 1000 / steps}


if __name__ == "__main__":
    serve(measure)
