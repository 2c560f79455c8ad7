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
JOBS = [*FIELD, *NINE, "sft_long"]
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


def compare_with_processes(jobs: list[str], steps: int) -> None:
    workers = {arm: Worker(WORKER, mode, SHUNT_VERIFY=share) for arm, (mode, share) in ARMS.items()}
    tests = {job: start_ab(job, "on", steps) for job in jobs}
    all_times = {job: take_turns(workers, job, steps) for job in jobs}
    for worker in workers.values():
        worker.close()
    for job, ms in all_times.items():
        cost, speedup = ms["checked"] / ms["on"] - 1, ms["stock"] / ms["on"]
        print(f"{job}: stock {ms['stock']:.1f} ms, on {ms['on']:.1f} ms, {speedup:.3f}x")
        print(f"  checks cost {cost:+.2%}: {verdict(cost <= VERIFY_COST)}", flush=True)
        result = finish_ab(tests[job])
        agrees = abs(result["speedup"] / speedup - 1) <= AGREEMENT
        print(f"  shunt ab {interval(result)}, within 2%: {verdict(agrees)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=["mixer", "sft"])
    parser.add_argument("--steps", type=int, default=30, help="of each run")
    parser.add_argument("--nulls", type=int, default=4, help="runs of off against off")
    parser.add_argument("--only-nulls", action="store_true", help="make no other runs")
    options = parser.parse_args()
    nulls = {
        job: [start_ab(job, "off", options.steps) for _ in range(options.nulls)]
        for job in options.jobs
    }
    if not options.only_nulls:
        compare_with_processes(options.jobs, options.steps)
    for job, processes in nulls.items():
        for null in map(finish_ab, processes):
            holds_one, margin = null["low"] <= 1 <= null["high"], null["high"] / null["speedup"] - 1
            print(
                f"{job}: off against off {interval(null)}, contains 1: {verdict(holds_one)};",
                f"{margin:.1%} either way: {verdict(margin <= AGREEMENT)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
