"""Step times and kernel times of training jobs, under stock PyTorch and under Shunt."""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from math import isnan, nan
from pathlib import Path
from statistics import geometric_mean, median

from suites import HOST_BOUND, NINE, SUITES
from turns import Process, Run, profile, side_by_side, take_turns

JOBS = NINE
WORKER = str(Path(__file__).with_name("training_worker.py"))
MODES = ["stock", "compiled", "on", "exact", "observe", "off"]
COMPILE_THREADS = "4"  # Several jobs compile at once, and by default each would take every core.


class Table:
    """Prints ms for each arm, and the speed-up over the nearest stock arm to its left."""

    def __init__(self, title: str, arms: list[str]) -> None:
        stocks = [place for place, arm in enumerate(arms) if arm.startswith("stock")]
        self.bases = [max((s for s in stocks if s <= i), default=0) for i in range(len(arms))]
        self.speedups: list[list[float]] = []
        print(f"\n{title}\n{'':12}" + "".join(f" {arm[-17:]:>17}" for arm in arms))

    def add(self, job: str, times: list[float], marks: Sequence[str]) -> None:
        speedups = [times[base] / ms for base, ms in zip(self.bases, times, strict=True)]
        self.speedups.append(speedups)
        cells = (
            f"{'failed':>17} " if isnan(ms) else f"{ms:10.1f} {speedup:5.3f}x{mark:1}"
            for ms, speedup, mark in zip(times, speedups, marks, strict=True)
        )
        print(f"{job:13}" + "".join(cells), flush=True)

    def end(self) -> None:
        """A mean leaves out the jobs that failed."""
        columns = ([s for s in arm if not isnan(s)] for arm in zip(*self.speedups, strict=True))
        means = (geometric_mean(column) if column else nan for column in columns)
        print(f"{'geomean':12}" + "".join(f"{mean:17.3f}x" for mean in means), flush=True)


class Benchmark:
    """Every process starts at once, because imports take longer than most jobs' turns."""

    def __init__(self, options: argparse.Namespace, suites: dict[str, list[str]], cache: str):
        self.options, self.cache = options, cache
        self.jobs = [job for jobs in suites.values() for job in jobs]
        self.eager = [arm for arm in options.arms if not arm.startswith("compiled")]
        copies = options.copies if HOST_BOUND.intersection(self.jobs) else 1
        self.crew, *self.spares = ({a: self.start(a) for a in self.eager} for _ in range(copies))
        self.kernels: dict[tuple[str, str], dict[str, float]] = {}

    def start(self, arm: str, **variables: str) -> Process:
        return Process(arm, self.options.patience, **variables)

    def compile_ahead(self, jobs: list[str]) -> dict[tuple[str, str], Run]:
        """A compiled job has a process and an empty cache to itself."""
        runs = {}
        for job in jobs:
            for place, arm in enumerate(self.options.arms):
                if arm not in self.eager:
                    process = self.start(
                        arm,
                        TORCHINDUCTOR_CACHE_DIR=f"{self.cache}/{job}-{place}",
                        TORCHINDUCTOR_COMPILE_THREADS=COMPILE_THREADS,
                    )
                    runs[job, arm] = Run(process, job)
        side_by_side(lambda run: run.compile_ahead(0.75 / len(runs)), runs.values())
        return runs

    def time_job(self, job: str, compiled: dict[tuple[str, str], Run], table: Table) -> list[Run]:
        arms = self.options.arms
        runs = [compiled.get((job, arm)) or Run(self.crew[arm], job) for arm in arms]
        spares = [[Run(process, job) for process in crew.values()] for crew in self.spares]
        played = take_turns(runs, spares if job in HOST_BOUND else [], self.options.steps)
        by_arm = [[run for run in played if run.process.arm == arm] for arm in arms]
        table.add(
            job,
            [median([ms for run in own for ms in run.times] or [nan]) for own in by_arm],
            ["*" if any(run.waited for run in own) else "" for own in by_arm],
        )
        for own in by_arm if self.options.each else ():
            for run in own:
                print(f"    {run.process.arm}:", *(f"{ms:.1f}" for ms in run.times))
        return runs

    def time_suite(self, name: str, jobs: list[str]) -> None:
        compiled = self.compile_ahead(jobs)
        title = f"{name}: median step in ms, and speed-up; *: the GPU waited for the host"
        table = Table(title, self.options.arms)
        waits = []
        for job in jobs:
            runs = self.time_job(job, compiled, table)
            if not HOST_BOUND.intersection(self.jobs[self.jobs.index(job) + 1 :]):
                close([process for crew in self.spares for process in crew.values()])
                self.spares = []
            for run in (run for run in runs if run.process.compiled):
                if not run.failed:
                    longer = max(run.warm_up_seconds - runs[0].warm_up_seconds, 0)
                    waits.append(f"{job} {run.compile_seconds + longer:.0f}")
                if self.options.kernels:
                    (self.kernels[job, run.process.arm],) = profile([run])
                run.process.close()
        table.end()
        if waits:
            print("Seconds of waiting for torch.compile:", ", ".join(waits))
        print(f"on {runs[0].card}", flush=True)

    def profile_suite(self, name: str, jobs: list[str]) -> None:
        """The kernels of observe and off are stock's."""
        arms = [arm for arm in self.options.arms if not arm.startswith(("observe", "off"))]
        table = Table(f"{name}: time in kernels for one step in ms, and speed-up", arms)
        eager = [arm for arm in arms if arm in self.eager]
        for job in jobs if arms else ():
            profiles = profile([Run(self.crew[arm], job) for arm in eager])
            self.kernels |= {(job, arm): own for arm, own in zip(eager, profiles, strict=True)}
            totals = [sum(self.kernels[job, arm].values()) or nan for arm in arms]
            table.add(job, totals, [""] * len(arms))
            for kernel, ms in Counter(self.kernels[job, arms[-1]]).most_common(
                self.options.profile
            ):
                short = kernel.replace("at::native::", "")[:200]
                print(f"    {ms:7.2f}{ms / totals[-1]:7.1%} {short}")
        table.end()


def close(processes: Sequence[Process]) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(Process.close, processes))


def arm_name(text: str) -> str:
    mode, *additions = text.split("+")
    if mode not in MODES or not all("=" in item for item in additions):
        raise argparse.ArgumentTypeError(
            f"{text} is not one of {', '.join(MODES)}, with any variables as +NAME=VALUE"
        )
    return text


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    add("--jobs", nargs="+", choices=[job for jobs in SUITES.values() for job in jobs])
    add("--arms", nargs="+", type=arm_name, default=["stock", "exact", "on"], help=Process.__doc__)
    add("--steps", type=int, default=8, help="timed steps in each process, after the warm-up")
    add("--copies", type=int, default=2, help="processes of each arm, for a host-bound job")
    add("--each", action="store_true", help="print every step's time too")
    add("--no-kernels", dest="kernels", action="store_false", help="leave out the kernel times")
    add("--profile", type=int, default=0, metavar="N", help="list the last arm's N top kernels")
    add("--patience", type=float, default=300, help="seconds before a silent process is ended")
    add("--here", action="store_true", help="in this process, as a plain job")
    options = parser.parse_args()
    if min(options.steps, options.copies) < 1:
        parser.error("--steps and --copies must be at least 1")
    return options


def main() -> None:
    options = parse_options()
    chosen = {
        name: [j for j in options.jobs or SUITES[name] if j in SUITES[name]]
        for name in options.suites
    }
    suites = {name: jobs for name, jobs in chosen.items() if jobs}
    if options.here:
        from training_worker import measure

        for job in (job for jobs in suites.values() for job in jobs):
            print(f"{job}: {measure(job, options.steps)['ms']:.1f} ms a step")
        return

    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as cache:
        benchmark = Benchmark(options, suites, cache)
        # A profiler leaves a process slower at launching, so every step is timed first.
        for phase in [benchmark.time_suite] + [benchmark.profile_suite] * options.kernels:
            for name, jobs in suites.items():
                phase(name, jobs)
                print(f"{time.perf_counter() - began:.0f} s since the start", flush=True)
        close(list(benchmark.crew.values()))


if __name__ == "__main__":
    main()
