"""Whether training under Shunt follows stock's losses, beside the spread of two stock runs."""

import argparse

from arms import Worker, verdict
from training import JOBS, WORKER

LIMIT = 0.01


def largest_gap(reference: list[float], other: list[float]) -> float:
    return max(abs(b - a) / a for a, b in zip(reference, other, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=["gpt2", "llama", "swin"])
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--each", action="store_true", help="print every step's losses too")
    options = parser.parse_args()
    stock, shunt = Worker(WORKER, "stock"), Worker(WORKER, "on")
    print(f"Largest relative gap to stock's loss in {options.steps} steps (limit: {LIMIT:.0%})")
    print(f"{'':12}{'first loss':>12}{'last loss':>12}{'stock again':>14}{'Shunt':>10}")
    for job in options.jobs:
        runs = [
            worker.ask(job=job, steps=0, warm_up=options.steps)["losses"]
            for worker in (stock, stock, shunt)
        ]
        spread, gap = (largest_gap(runs[0], run) for run in runs[1:])
        cells = f"{runs[0][0]:12.4f}{runs[0][-1]:12.4f}{spread:14.3%}{gap:10.3%}"
        print(f"{job:12}{cells}  {verdict(gap <= LIMIT)}", flush=True)
        if gap > LIMIT:
            # Two stock runs may be identical, and then show nothing of how rounding grows.
            nudged = stock.ask(job=job, steps=0, warm_up=options.steps, nudged=True)["losses"]
            moved = largest_gap(runs[0], nudged)
            print(f"{'':12}stock with its first weights moved by one last place: {moved:.3%}")
        for step, row in enumerate(zip(*runs, strict=True) if options.each else ()):
            print(f"{step:12}" + "".join(f"{loss:12.5f}" for loss in row))
    stock.close()
    shunt.close()


if __name__ == "__main__":
    main()
