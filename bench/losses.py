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
    parser.add_argument("--each", action="store_true", help="print every step's losses too")
    options = parser.parse_args()
    stock, shunt = Worker(WORKER, "stock"), Worker(WORKER, "on")
    print(f"Largest relative gap to stock's loss in {options.steps} steps")
    print(
        f"{'':12}{'first loss':>12}{'last loss':>12}{'stock again':>14}{'nudged':>14}{'Shunt':>14}"
    )
    for job in options.jobs:
        runs = [
            worker.ask(job=job, steps=0, warm_up=options.steps, nudged=nudged)["losses"]
            for worker, nudged in ((stock, False), (stock, False), (stock, True), (shunt, False))
        ]
        gaps = [largest_gap(runs[0], run) for run in runs[1:]]
        cells = f"{runs[0][0]:12.4f}{runs[0][-1]:12.4f}" + "".join(f"{gap:14.3%}" for gap in gaps)
        print(f"{job:12}{cells}  {verdict(gaps[-1] <= max(gaps[:-1]))}", flush=True)
        for step, row in enumerate(zip(*runs, strict=True) if options.each else ()):
            print(f"{step:12}" + "".join(f"{loss:12.5f}" for loss in row))
    stock.close()
    shunt.close()


if __name__ == "__main__":
    main()
