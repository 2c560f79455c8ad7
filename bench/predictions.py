"""What one observed run says of each job, beside torch.profiler and the measured speed-up.

Each job is observed in a process of its own. Another process times it with Shunt off and on."""

import argparse
import json
import re
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean
from typing import Any

from arms import LIBRARY, Worker, verdict, write_control
from suites import FIELD, NINE

HERE = Path(__file__).resolve().parent
WORKER = str(HERE / "predictions_worker.py")
MOST_POINTS, MOST_ERROR = 5, 0.05

# Each row is a family's name and the parts of kernels' names that belong to it.
FAMILIES = [
    re.findall(r'"(.*?)"', row)
    for row in re.findall(
        r" X\(.*?\)", (HERE.parent / "dispatch/profile/families.h").read_text(), re.DOTALL
    )
]


def family_of(kernel: str) -> str:
    """Sorts the profiler's kernels by the library's own table."""
    return str(next(name for name, *parts in FAMILIES if any(part in kernel for part in parts)))


def largest_error(profile: dict[str, Any], seen: dict[str, Any]) -> float:
    """Compares the five largest families' shares of the time in kernels, in points."""
    theirs: Counter[str] = Counter()
    for kernel, ms in seen["kernels"].items():
        theirs[family_of(kernel)] += ms
    ours = Counter({row["family"]: row["ns"] for row in profile["families"]})
    largest = (family for family, _ in theirs.most_common(5))
    return 100 * max(abs(ours[f] / ours.total() - theirs[f] / theirs.total()) for f in largest)


def report(folder: Path) -> Any:
    command = [str(LIBRARY.parent / "shunt"), "report", "--json", str(folder)]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def observer(job: str, folder: Path) -> Worker:
    folder.mkdir(parents=True)
    return Worker(WORKER, "observe", SHUNT_DIR=str(folder), SHUNT_JOB_ID=job)


def compare(job: str, folder: Path) -> tuple[bool, bool]:
    seen = json.loads((folder / "seen").read_text())
    (row,) = report(folder)["jobs"]
    measured = seen["speedup"]
    predicted = row.get("predicted_speedup", 1)
    # The host's pace drifts, so both shares are of the observed steps.
    busy = 100 * row.get("busy_share", 0)
    seen_busy = 100 * seen["busy_ms"] / mean(seen["observe"])
    points = largest_error(row["profile"], seen) if "profile" in row else 100
    print(
        f"{job:13}{busy:8.0f}%{seen_busy:9.0f}%{points:16.1f}{predicted:10.3f}x{measured:9.3f}x"
        f"{seen['error']:8.3f}"
    )
    profile_agrees = max(abs(busy - seen_busy), points) <= MOST_POINTS
    return profile_agrees, abs(predicted - measured) <= MOST_ERROR


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=FIELD + NINE, default=FIELD + NINE)
    parser.add_argument("--seconds", type=float, default=45, help="to time a job whose steps vary")
    parser.add_argument("--dir", type=Path, help="keep the records in this new folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor() as closing:
        root = options.dir or Path(temporary)
        workers = {job: observer(job, root / job) for job in options.jobs}
        write_control(root / "control", "on")
        timer = Worker(WORKER, "on", SHUNT_CONTROL=str(root / "control"))
        # In a job's own process, the profiler's slow steps would count in its record.
        profiler = Worker(WORKER, "stock")
        for worker in timer, profiler, *workers.values():
            worker.ask(request="ready")
        # A profile may take 1% of a process's age, so the jobs with the most launches come last.
        for job, worker in reversed(workers.items()):
            seen = worker.ask(request="observe", job=job)
            seen |= timer.ask(request="turns", job=job, seconds=options.seconds)
            seen |= profiler.ask(request="profile", job=job)
            (root / job / "seen").write_text(json.dumps(seen))
            closing.submit(worker.close)
        timer.close()
        profiler.close()
        closing.shutdown()
        print(f"{'':18}busy  profiler  family, points  predicted  measured   error")
        compared = [compare(job, root / job) for job in workers]
    profiles, predictions = (sum(column) / len(column) for column in zip(*compared, strict=True))
    print(f"{profiles:.0%} of profiles are within {MOST_POINTS} points: {verdict(profiles == 1)}")
    print(f"{predictions:.0%} of predictions are within {MOST_ERROR}:", verdict(predictions >= 0.8))
    print(f"on {seen['card']}")


if __name__ == "__main__":
    main()
