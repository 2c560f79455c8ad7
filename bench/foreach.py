"""Optimiser steps: the default, the same under Shunt, `fused=True`, and the limit of memory."""

import argparse
from pathlib import Path
from statistics import median
from typing import Any

from arms import Worker, verdict

WORKER = str(Path(__file__).with_name("foreach_worker.py"))
MODELS = ["gpt2", "llama", "resnet", "lora"]
CASES = [
    *[("AdamW", model, "float32") for model in MODELS],
    ("AdamW", "gpt2", "bfloat16"),
    ("AdamW", "gpt2", "float16"),
    ("AMSGrad", "gpt2", "float32"),
    ("scale, AdamW, average", "gpt2", "float32"),
    ("SGD", "resnet", "float32"),
    ("SGD", "gpt2", "float32"),
    ("average", "gpt2", "float32"),
    ("scale", "llama", "bfloat16"),
]
COLUMNS = ["stock", "Shunt", "fused", "limit"]
MOST_OVER_FUSED = 1.25
MEASURES = {
    "device": "On the GPU, with the host ahead of it, as in a job that keeps its GPU busy",
    "host": "On the job's thread, until the step returns",
    "idle": "From an idle GPU until it is idle again, so that the host's time is not hidden",
}


def measure(stock: Worker, shunt: Worker, case: tuple[str, str, str], rounds: int) -> Any:
    """Gives the median of each measure for each arm. The arms take turns."""
    about = stock.ask(prepare=case)
    shunt.ask(prepare=case)
    arms = {"stock": (stock, False), "Shunt": (shunt, False)}
    if about["can_fuse"]:
        arms["fused"] = (stock, True)
    times: dict[str, list[dict[str, float]]] = {arm: [] for arm in arms}
    for turn in range(rounds):
        for arm in list(arms)[:: -1 if turn % 2 else 1]:
            worker, fused = arms[arm]
            times[arm].append(worker.ask(fused=fused))
    medians = {
        name: {arm: median(time[name] for time in times[arm]) for arm in arms} for name in MEASURES
    }
    medians["device"]["limit"] = about["limit"]
    return medians | {"title": f"{', '.join(case)} ({about['tensors']} tensors)"}


def row(title: str, times: dict[str, float]) -> str:
    cells = [f"{times[arm]:9.3f}" if arm in times else " " * 9 for arm in COLUMNS]
    over_fused = f"{times['Shunt'] / times['fused']:9.2f}x" if "fused" in times else ""
    return f"{title:56}{''.join(cells)}{times['stock'] / times['Shunt']:9.2f}x{over_fused}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    stock, shunt = Worker(WORKER, "stock"), Worker(WORKER, "exact")
    print(f"{stock.ask()}. In ms; the limit is a copy that moves the bytes of one pass")
    header = "".join(f"{name:>9}" for name in COLUMNS) + f"{'speed-up':>10}{'of fused':>10}"
    results: list[Any] = []
    for name, sentence in MEASURES.items():
        print(f"\n{sentence}\n{'':56}{header}")
        for index, case in enumerate(CASES):
            if index == len(results):
                results.append(measure(stock, shunt, case, options.rounds))
            print(row(results[index]["title"], results[index][name]), flush=True)
    print()
    for name in "device", "idle":
        adamw = [r[name] for r, case in zip(results, CASES, strict=True) if case[0] == "AdamW"]
        worst = max(times["Shunt"] / times["fused"] for times in adamw)
        print(
            f"AdamW's worst {name} time is {worst:.2f}x that of fused=True,",
            f"target {MOST_OVER_FUSED}x: {verdict(worst <= MOST_OVER_FUSED)}",
        )
    stock.close()
    shunt.close()


if __name__ == "__main__":
    main()
