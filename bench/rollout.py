"""Whether `shunt ab` agrees with separate processes, whether its interval is honest, and what
shadow checks cost."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import mean
from typing import Any

from arms import LIBRARY, Worker, environment, verdict
from suites import FIELD, NINE

WORKER = str(Path(__file__).with_name("rollout_worker.py"))
AGREEMENT = 0.02
VERIFY_COST = 0.01
# A share of 1% is the largest that has a budget.
ARMS = {"stock": ("stock", "0"), "on": ("on", "0"), "checked": ("on", "1%")}


def start_ab(job: str, b: str, steps: int) -> subprocess.Popen[str]:
    """The job imports PyTorch beside the others, and then waits for its turn."""
    command = [str(LIBRARY.parent / "shunt"), "ab", "--json", "--b", b, "--"]
    return subprocess.Popen(
        [*command, sys.executable, WORKER, job, str(steps)],
        env=environment("stock"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def finish_ab(process: subprocess.Popen[str]) -> Any:
    return json.loads(process.communicate("go\n")[0])


def interval(result: Any) -> str:
    return f"{result['speedup']:.3f}x ({result['low']:.3f} to {result['high']:.3f})"


def take_turns(workers: dict[str, Worker], job: str, steps: int) -> dict[str, float]:
    """Every arm gets the same steps in two turns, and neither always has the warmer GPU."""
    for worker in workers.values():
        worker.ask(job=job, first=0, steps=2)
    times: dict[str, list[float]] = {arm: [] for arm in workers}
    for turn in range(2):
        for arm in list(workers)[:: -1 if turn else 1]:
            times[arm].append(workers[arm].ask(job=job, first=(1 + turn) * steps, steps=steps // 2))
    return {arm: mean(own) for arm, own in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=FIELD + NINE, default=["mixer", "sft"])
    parser.add_argument("--steps", type=int, default=30, help="of each run")
    parser.add_argument("--nulls", type=int, default=4, help="runs of off against off")
    options = parser.parse_args()
    workers = {arm: Worker(WORKER, mode, SHUNT_VERIFY=share) for arm, (mode, share) in ARMS.items()}
    tests = {
        job: [start_ab(job, b, options.steps) for b in ["on"] + ["off"] * options.nulls]
        for job in options.jobs
    }
    all_times = {job: take_turns(workers, job, options.steps) for job in options.jobs}
    for worker in workers.values():
        worker.close()
    for job, ms in all_times.items():
        cost, speedup = ms["checked"] / ms["on"] - 1, ms["stock"] / ms["on"]
        print(f"{job}: stock {ms['stock']:.1f} ms, on {ms['on']:.1f} ms, {speedup:.3f}x")
        print(f"  checks cost {cost:+.2%}: {verdict(cost <= VERIFY_COST)}", flush=True)
        result = finish_ab(tests[job][0])
        agrees = abs(result["speedup"] / speedup - 1) <= AGREEMENT
        print(f"  shunt ab {interval(result)}, within 2%: {verdict(agrees)}", flush=True)
        for null in map(finish_ab, tests[job][1:]):
            holds_one = null["low"] <= 1 <= null["high"]
            print(
                f"  off against off {interval(null)}, contains 1: {verdict(holds_one)}", flush=True
            )


if __name__ == "__main__":
    main()
