"""Seeded random ops under stock and under Shunt, to find calls that Shunt makes slower.

Each op's row has both times, the call, and the line and plan that `shunt explain` has for it."""

import argparse
import re
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from arms import LIBRARY, Worker, verdict
from random_draw import KINDS, named_ops, random_ops
from random_views import Op

SEED, COUNT = 2251, 8000  # no limit was fitted on this draw
BATCH = 100
SUSPECT, RETIMINGS = 1.05, 5  # an op that seems this much slower is timed again so many times
SLOWER, MOST_SLOWER, WORST = 1.1, 0.005, 1.5
LOGGED_OP = re.compile(r"shunt: debug: (\w+ \w+=.*?): ")


@dataclass
class Row:
    op: Op
    stock_us: float
    shunt_us: float
    plans: dict[str, str]  # by the line of each op that Shunt saw in the call

    @property
    def slowdown(self) -> float:
        return self.shunt_us / self.stock_us

    @property
    def substituted(self) -> bool:
        """A cat or roll is forwarded whole if any piece is."""
        declined = [line for line, plan in self.plans.items() if plan.startswith("forwarded")]
        return len(declined) < len(self.plans) and not any("piece=1" in line for line in declined)

    def __str__(self) -> str:
        plans = "".join(f" | {line} | {plan}" for line, plan in self.plans.items())
        return f"{self.stock_us:9.2f}{self.shunt_us:9.2f}{self.slowdown:7.2f} | {self.op}{plans}"


class Arms:
    def __init__(self) -> None:
        script = str(Path(__file__).with_name("random_calls.py"))
        self.workers = Worker(script, "stock"), Worker(script, "on", SHUNT_LOG="debug")
        self.card = self.ask_both("card", None)[0]

    def ask_both(self, method: str, argument: Any) -> list[Any]:
        """For work that is not timed, which the two do side by side."""
        with ThreadPoolExecutor() as pool:
            return list(pool.map(lambda w: w.ask(method=method, argument=argument), self.workers))

    def time(self, count: int, first: int = 0) -> list[list[float]]:
        """Each arm's times for the prepared ops. The arms take turns."""
        times: list[list[float]] = [[], []]
        for arm in first, 1 - first:
            times[arm] = self.workers[arm].ask(method="time", argument=list(range(count)))
        return times

    def time_again(self, ops: list[Op]) -> list[list[float]]:
        """Each op's median in each arm. Its operands move between turns, because one kernel's time
        varies with the pages that they lie in, and those differ between processes."""
        turns = []
        for turn in range(RETIMINGS):
            self.ask_both("prepare", ops)
            turns.append(self.time(len(ops), turn % 2))
        return [[median(t[arm][i] for t in turns) for arm in (0, 1)] for i in range(len(ops))]

    def explain(self, lines: list[str]) -> dict[str, str]:
        device = "h200" if "H200" in self.card else "h100"
        command = [str(LIBRARY.parent / "shunt"), "explain", "--device", device, "-"]
        answers = subprocess.run(command, input="\n".join(lines), stdout=subprocess.PIPE, text=True)
        return dict(zip(lines, answers.stdout.splitlines(), strict=True))

    def compare(self, ops: Iterator[Op]) -> Iterator[Row]:
        while batch := list(islice(ops, BATCH)):
            logs = self.ask_both("prepare", batch)[1]
            times = dict(enumerate(map(list, zip(*self.time(len(batch)), strict=True))))
            suspects = [index for index, (stock, shunt) in times.items() if shunt > stock * SUSPECT]
            times.update(zip(suspects, self.time_again([batch[i] for i in suspects]), strict=True))
            seen = [LOGGED_OP.findall(log) for log in logs]
            plans = self.explain([line for lines in seen for line in lines])
            for index, (op, lines) in enumerate(zip(batch, seen, strict=True)):
                stock, shunt = times[index]
                yield Row(op, stock, shunt, {line: plans[line] for line in lines})
            for warning in re.findall(r"shunt: (?:warn|error): .*", "".join(logs)):
                print(warning)

    def close(self) -> None:
        for worker in self.workers:
            worker.close()


def print_rows(title: str, rows: Iterator[Row]) -> list[Row]:
    print(f"{title}\n stock us Shunt us  ratio | call | op | plan")
    printed = []
    for row in rows:
        print(row, flush=True)
        printed.append(row)
    return printed


def print_summary(rows: list[Row]) -> None:
    """Forwarded calls run stock's kernels in both arms, so their spread is the method's noise."""
    slower = sorted((row for row in rows if row.slowdown > SLOWER), key=lambda row: -row.slowdown)
    print_rows(f"Over {SLOWER}x slower", iter(slower))
    for name, substituted in ("substituted", True), ("forwarded", False):
        if speeds := [1 / row.slowdown for row in rows if row.substituted == substituted]:
            print(
                f"{len(speeds)} {name}: {min(speeds):.2f}x to {max(speeds):.2f}x stock's speed,"
                f" and {geometric_mean(speeds):.3f}x in the geometric mean"
            )
    share, worst = len(slower) / len(rows), max(row.slowdown for row in rows)
    print(
        f"{len(slower)} of {len(rows)} ops are over {SLOWER}x slower ({share:.2%}), and the worst"
        f" {worst:.2f}x ({MOST_SLOWER:.1%} and {WORST}x:"
        f" {verdict(share <= MOST_SLOWER and worst <= WORST)})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = {kind.__name__: kind for kind in KINDS}
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--count", type=int, default=COUNT)
    parser.add_argument("--kinds", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()
    kinds = {names[name]: KINDS[names[name]] for name in arguments.kinds}

    arms = Arms()
    print(f"Device time of a call: {arms.card}")
    print_rows("Named ops", arms.compare(named_ops()))
    drawn = islice(random_ops(arguments.seed, kinds), arguments.count)
    print_summary(print_rows(f"Random ops of seed {arguments.seed}", arms.compare(drawn)))
    arms.close()


if __name__ == "__main__":
    main()
