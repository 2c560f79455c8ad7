"""Three jobs under Shunt, beside PyTorch's own ways to speed them up: TunableOp and compiling."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from arms import Worker

JOBS = ["gpt2", "bert", "vit"]
COMPILED = {"compile": "stock", "compile+Shunt": "on"}
WARM_UP_STEPS, ROUNDS, STEPS = 2, 2, 6
WORKER = str(Path(__file__).with_name("alternatives_worker.py"))
Columns = dict[str, Worker]


def start(folder: str) -> dict[str, Columns]:
    """A compiled job has a process to itself, so that the jobs compile side by side."""
    tunable = {"PYTORCH_TUNABLEOP_ENABLED": "1", "PYTORCH_TUNABLEOP_FILENAME": f"{folder}/tuned"}
    eager = {
        "stock": Worker(WORKER, "stock"),
        "TunableOp": Worker(WORKER, "stock", **tunable),
        "Shunt": Worker(WORKER, "on"),
    }
    return {
        job: eager | {name: Worker(WORKER, arm) for name, arm in COMPILED.items()} for job in JOBS
    }


def ask(job: str, columns: Columns, name: str, steps: int) -> Any:
    return columns[name].ask(job=job, compiled=name in COMPILED, steps=steps)


def compile_jobs(table: dict[str, Columns], name: str) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda job: ask(job, table[job], name, WARM_UP_STEPS), table))


def compare(job: str, columns: Columns) -> None:
    for name in columns.keys() - COMPILED:
        ask(job, columns, name, WARM_UP_STEPS)
    rounds = [[ask(job, columns, name, STEPS) for name in columns] for _ in range(ROUNDS)]
    cells = []
    for results in zip(*rounds, strict=True):
        ms = median(ms for result in results for ms in result["times"])
        mark = "*" if any(result["host_bound"] for result in results) else " "
        cells.append(f"{ms:10.1f}{mark} ({results[-1]['loss']:.3f})")
    print(f"{job:6}" + "".join(cells) + f"   on {rounds[0][0]['card']}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = start(folder)
        for name in COMPILED:  # the second finds the first one's kernels in PyTorch's cache
            compile_jobs(table, name)
        print("Median step in ms, and the last loss; *: the GPU waited for the host")
        print(f"{'':6}" + "".join(f"{name:>19}" for name in table[JOBS[0]]))
        for job, columns in table.items():
            compare(job, columns)
        for worker in {worker for columns in table.values() for worker in columns.values()}:
            worker.close()


if __name__ == "__main__":
    main()
