"""Whether training under Shunt follows stock's losses, as closely as stock does once its first
weights have moved by one last place. Training magnifies either change by chance, so both are tried
from several starts."""

import argparse
from functools import partial
from itertools import combinations

from arms import Worker, verdict
from suites import FIELD, NINE
from training import WORKER


def largest_gap(reference: list[float], other: list[float]) -> float:
    return max(abs(b - a) / a for a, b in zip(reference, other, strict=True))


def losses(job: str, steps: int, worker: Worker, nudge: int) -> list[float]:
    return list(worker.ask(job=job, steps=0, warm_up=steps, nudge=nudge)["losses"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--jobs", nargs="+", choices=NINE + FIELD, default=["gpt2", "llama", "swin"]
    )
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--nudges", type=int, default=4, help="stock runs with nudged weights")
    options = parser.parse_args()
    stock, shunt = Worker(WORKER, "stock"), Worker(WORKER, "on")
    print(f"Largest relative gap to stock's loss in {options.steps} steps")
    print(f"{'':12}{'last loss':>10}{'stock again':>13} | pairs of starts | Shunt, from each start")
    for job in options.jobs:
        starts = range(1 + options.nudges)
        run = partial(losses, job, options.steps)
        stocks = [run(stock, nudge) for nudge in starts]
        again = largest_gap(stocks[0], run(stock, 0))
        nudged = [largest_gap(stocks[0], other) for other in stocks[1:]]
        between = [largest_gap(*pair) for pair in combinations(stocks[1:], 2)]
        own = [largest_gap(stocks[nudge], run(shunt, nudge)) for nudge in starts]
        cells = (" ".join(f"{gap:.3%}" for gap in gaps) for gaps in (nudged + between, own))
        met = verdict(own[0] <= max([again, *nudged]))
        print(f"{job:12}{stocks[0][-1]:10.4f}{again:13.3%}", *cells, met, sep=" | ", flush=True)
    stock.close()
    shunt.close()


if __name__ == "__main__":
    main()
