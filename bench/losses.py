"""Whether training under Shunt follows stock's losses, as closely as stock does once its first
weights have moved by one last place. Training magnifies either change by chance, so both are tried
from several starts."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations
from statistics import median

from arms import Worker, verdict
from suites import FIELD, NINE
from training import WORKER


def largest_gap(reference: list[float], other: list[float]) -> float:
    return max(abs(b - a) / a for a, b in zip(reference, other, strict=True))


def losses(job: str, steps: int, worker: Worker, nudges: list[int]) -> list[list[float]]:
    return [worker.ask(job=job, steps=0, warm_up=steps, nudge=nudge)["losses"] for nudge in nudges]


def spread(gaps: list[float]) -> str:
    return f"{len(gaps)} from {min(gaps):.3%} to {max(gaps):.3%}, median {median(gaps):.3%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--jobs", nargs="+", choices=NINE + FIELD, default=["gpt2", "llama", "swin"]
    )
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--nudges", type=int, default=6, help="stock runs with nudged weights")
    options = parser.parse_args()
    stock, shunt = Worker(WORKER, "stock"), Worker(WORKER, "on")
    print(f"Largest relative gap to stock's loss in {options.steps} steps")
    starts = list(range(1 + options.nudges))
    for job in options.jobs:
        with ThreadPoolExecutor() as pool:
            run = partial(losses, job, options.steps)
            (*stocks, again), shunts = pool.map(run, [stock, shunt], [[*starts, 0], starts])
        pairs = [largest_gap(*pair) for pair in combinations(stocks, 2)]
        own = list(map(largest_gap, stocks, shunts))
        repeat = largest_gap(stocks[0], again)
        from_first = [repeat, *(largest_gap(stocks[0], other) for other in stocks[1:])]
        print(f"{job}: last loss {stocks[0][-1]:.4f}, stock again {repeat:.3%}")
        print(f"  stock, between starts: {spread(pairs)}")
        print(f"  Shunt, from the first start: {own[0]:.3%}: {verdict(own[0] <= max(from_first))}")
        met = verdict(max(own) <= max(pairs))
        print(f"  Shunt, from each start: {spread(own)}: {met}", flush=True)
    stock.close()
    shunt.close()


if __name__ == "__main__":
    main()
