"""Follows each piece of the report's advice in a small job, and compares the saving with it."""

import tempfile
from pathlib import Path

from arms import Worker
from predictions import report

# A job, and a word of the advice that it should get.
JOBS = {
    "layouts": "channels_last",
    "f32": "f32",
    "mask": "mask",
    "host": "graphs",
    "reads": ".item()",
}


def main() -> None:
    script = str(Path(__file__).with_name("advice_worker.py"))
    with tempfile.TemporaryDirectory() as root:
        workers = {job: Worker(script, "observe", SHUNT_DIR=f"{root}/{job}") for job in JOBS}
        for worker in workers.values():
            worker.ask(request="ready")
        followed = {job: worker.ask(request="time", job=job) for job, worker in workers.items()}
        print(f"{'ms a step':10}{'before':>9}{'after':>9}{'saved':>9}{'advised':>9}")
        for job, worker in workers.items():
            worker.close()
            rows = [row for row in report(Path(root, job))["advice"] if JOBS[job] in row["advice"]]
            before, after, card = followed[job]
            advised = f"{rows[0]['step_saving_ns'] / 1e6:.1f}" if rows else "none"
            print(f"{job:10}{before:9.1f}{after:9.1f}{before - after:9.1f}{advised:>9}")
    print(f"on {card}")


if __name__ == "__main__":
    main()
