"""Whether `shunt ab` agrees with the training benchmark, and what shadow checks cost."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import mean
from typing import Any

import training
from arms import LIBRARY, Worker, environment, verdict

WORKER = str(Path(__file__).with_name("rollout_worker.py"))
JOBS = ["mixer", "vit", "bert"]
BENCHMARK_STEPS = 48  # long enough for the GPU's clock to settle
AGREEMENT = 0.02
VERIFY_SHARE, VERIFY_COST = 0.001, 0.01


def start_ab(job: str, b: str) -> subprocess.Popen[str]:
    """The job imports PyTorch beside the others, and then waits for its turn."""
    command = [str(LIBRARY.parent / "shunt"), "ab", "--json", "--b", b, "--"]
    return subprocess.Popen(
        [*command, sys.executable, WORKER, job],
        env=environment("stock"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def finish_ab(process: subprocess.Popen[str]) -> Any:
    return json.loads(process.communicate("go\n")[0])


def interval(result: Any) -> str:
    return f"{result['speedup']:.3f}x ({result['low']:.3f} to {result['high']:.3f})"


def compare_with_benchmark(job: str, ab: subprocess.Popen[str], workers: list[Worker]) -> None:
    answers = [worker.ask(job=job, steps=BENCHMARK_STEPS) for worker in workers]
    stock, on = (answer["ms"] for answer in answers)
    result = finish_ab(ab)
    agrees = abs(result["speedup"] - stock / on) <= AGREEMENT
    print(
        f"{job:10} benchmark {stock:6.1f} / {on:6.1f} ms = {stock / on:.3f}x   shunt ab "
        f"{result['a']['step_ms']:6.1f} / {result['b']['step_ms']:6.1f} ms = {interval(result)}   "
        f"within 2 points: {verdict(agrees)}   on {answers[0]['card']}",
        flush=True,
    )


def measure_checks(job: str, workers: list[Worker]) -> None:
    """Checks at 0.1% are lost in the noise, so the cost is also scaled down from checking all."""
    times: list[list[float]] = [[], []]
    for worker in workers[:2]:
        worker.ask(job=job, steps=12)  # each plan's first call is always checked
    for arm in 0, 1, 1, 0, 1, 0, 0, 1:  # neither always has the warmer GPU
        times[arm].append(workers[arm].ask(job=job, steps=24))
    plain, some = map(mean, times)
    every = workers[2].ask(job=job, steps=3)
    scaled = (every / plain - 1) * VERIFY_SHARE
    print(
        f"{job:10} SHUNT_VERIFY unset {plain:.2f} ms, "
        f"0.1% {some:.2f} ms ({some / plain - 1:+.2%}), "
        f"100% {every:.1f} ms ({scaled:+.2%} scaled to 0.1%)   "
        f"under 1%: {verdict(max(scaled, some / plain - 1) < VERIFY_COST)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=training.JOBS, default=JOBS)
    names = parser.parse_args().jobs
    benchmark = [Worker(training.WORKER, arm) for arm in ("stock", "on")]
    checked = [Worker(WORKER, "on", SHUNT_VERIFY=share) for share in ("0", "0.1%", "100%")]
    tests = [start_ab(job, "on") for job in names]
    null_test = start_ab(names[0], "off")

    for job, test in zip(names, tests, strict=True):
        compare_with_benchmark(job, test, benchmark)
    null = finish_ab(null_test)
    holds_one = null["low"] <= 1 <= null["high"]
    print(f"{names[0]:10} off against off {interval(null)}   contains 1: {verdict(holds_one)}")
    measure_checks(names[0], checked)
    for worker in benchmark + checked:
        worker.close()


if __name__ == "__main__":
    main()
