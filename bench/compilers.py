"""A JAX step and a torch.compile'd BERT step, with and without Shunt: right, and not slower."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from arms import Worker

WORKER = str(Path(__file__).with_name("compilers_worker.py"))
ROUNDS, STEPS = 5, 6
NOISE = 0.02
Pairs = dict[str, list[Worker]]


def start() -> Pairs:
    """Compiles everything side by side."""
    pairs = {
        job: [Worker(WORKER, arm, XLA_PYTHON_CLIENT_PREALLOCATE="false") for arm in ("stock", "on")]
        for job in ("jax", "bert")
    }
    with ThreadPoolExecutor() as pool:
        asked = [pool.submit(w.ask, job=job, steps=1) for job in pairs for w in pairs[job]]
        for answer in asked:
            answer.result()
    return pairs


def compare(pairs: Pairs) -> None:
    print(f"{'':6}{'stock ms':>10}{'Shunt ms':>10}{'stock loss':>12}{'Shunt loss':>12}")
    for job, workers in pairs.items():
        rounds = [[w.ask(job=job, steps=STEPS) for w in workers] for _ in range(ROUNDS)]
        stock, shunt = (median(row["ms"] for row in arm) for arm in zip(*rounds, strict=True))
        expected, loss = (row["loss"] for row in rounds[-1])
        met = shunt <= (1 + NOISE) * stock and abs(loss / expected - 1) < NOISE
        cells = f"{stock:10.2f}{shunt:10.2f}{expected:12.4f}{loss:12.4f}"
        print(f"{job:6}{cells}  {'met' if met else 'MISSED'}", flush=True)
        for worker in workers:
            worker.close()


if __name__ == "__main__":
    compare(start())
