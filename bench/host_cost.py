"""The time for which a launch or a matmul holds the job's thread, under stock and under Shunt."""

import argparse
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
from pathlib import Path
from statistics import median
from typing import Any

from arms import Worker, environment
from suites import SUITES

HERE = Path(__file__).resolve().parent
LOOPS = ["loop", "loop_in_4_threads"]
UNHOOKED = "observe, past cuBLAS's hooks"


def build_stopwatch(folder: Path) -> Path:
    """Shunt reads PyTorch's version from the file beside the library's folder."""
    library = folder / "lib" / "libtorch_cuda.so"
    library.parent.mkdir()
    (folder / "version.py").symlink_to(str(distribution("torch").locate_file("torch/version.py")))
    flags = ["-O2", "-fPIC", "-shared", "-D_GNU_SOURCE", "-ftls-model=initial-exec"]
    subprocess.run(["cc", *flags, "-o", str(library), str(HERE / "host/stopwatch.c")], check=True)
    return library


def start(arm: str, stopwatch: Path) -> Worker:
    preload = f"{stopwatch} {environment(arm).get('LD_PRELOAD', '')}"
    return Worker(str(HERE / "host_cost_worker.py"), arm, LD_PRELOAD=preload)


def measure(job: str, workers: dict[str, Worker], steps: int) -> None:
    """The last column is the same process as observe's, so the two differ by the hooks alone."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda worker: worker.ask(job=job), workers.values()))
    columns = workers | {UNHOOKED: workers["observe"]}
    results: dict[str, list[Any]] = {name: [] for name in columns}
    for step in range(steps):
        for name in reversed(columns) if step % 2 else columns:
            results[name].append(columns[name].ask(job=job, skip_cublas_hooks=name == UNHOOKED))
    for kind, (calls, _) in results["stock"][0].items():
        times = (median(result[kind][1] for result in own) for own in results.values())
        print(f"{job:18}{kind:13}{calls:6}" + "".join(f"{us:9.2f}" for us in times), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = [*LOOPS, *SUITES["field"]]
    parser.add_argument("--jobs", nargs="+", choices=choices, default=[*LOOPS, "lora_small"])
    parser.add_argument("--steps", type=int, default=8)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        stopwatch = build_stopwatch(Path(folder))
        workers = {arm: start(arm, stopwatch) for arm in ("stock", "off", "on", "observe")}
        print("Microseconds for which a call holds its thread: the median of each step's mean")
        print(f"{'calls':>37}" + "".join(f"{arm:>9}" for arm in workers) + f"  {UNHOOKED}")
        for job in options.jobs:
            measure(job, workers, options.steps)
        with ThreadPoolExecutor() as pool:
            list(pool.map(Worker.close, workers.values()))


if __name__ == "__main__":
    main()
