"""Whether training under Shunt follows stock's losses, as closely as stock does once its first
weights have moved by one last place."""

import argparse

from arms import Worker, verdict
from suites import FIELD, NINE
from training import WORKER


def largest_gap(reference: list[float], other: list[float]) -> float:
    return max(abs(b - a) / a for a, b in zip(reference, other, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--jobs", nargs="+", choices=NINE + FIELD, default=["gpt2", "llama", "swin"]
    )
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--nudges", type=int, default=4, help="stock runs with nudged weights")
    parser.add_argument("--each", action="store_true", help="print every step's losses too")
    options = parser.parse_args()
    stock, shunt = Worker(WORKER, "stock"), Worker(WORKER, "on")
    print(f"Largest relative gap to stock's loss in {options.steps} steps")
    print(f"{'':12}{'first loss':>12}{'last loss':>12}{'stock again':>14}{'Shunt':>10}  nudged")
    for job in options.jobs:
        arms = [
            (stock, 0),
            (stock, 0),
            (shunt, 0),
            *((stock, 1 + n) for n in range(options.nudges)),
        ]
        runs = [
            worker.ask(job=job, steps=0, warm_up=options.steps, nudge=nudge)["losses"]
            for worker, nudge in arms
        ]
        again, own, *nudged = (largest_gap(runs[0], run) for run in runs[1:])
        cells = f"{runs[0][0]:12.4f}{runs[0][-1]:12.4f}{again:14.3%}{own:10.3%} "
        cells += "".join(f" {gap:.3%}" for gap in sorted(nudged))
        print(f"{job:12}{cells}  {verdict(own <= max([again, *nudged]))}", flush=True)
        for step, row in enumerate(zip(*runs, strict=True) if options.each else ()):
            print(f"{step:12}" + "".join(f"{loss:12.5f}" for loss in row))
    stock.close()
    shunt.close()


if __name__ == "__main__":
    main()
