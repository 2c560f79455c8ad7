"""The time and memory that `shunt report` takes over records that are as large as records get."""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from arms import LIBRARY

CHOSEN, DECLINED, KERNELS = 160, 64, 32  # the limits of dispatch/record/format.h
FAMILIES = 21  # the rows of dispatch/profile/families.h
OWN = "@"  # Each record may put its own number in this place.


def fullest_record() -> dict[str, Any]:
    def line(index: int) -> str:
        return f"permute shape={OWN}x{1024 + index}x12x64 dims=0,2,1,3 dtype=bf16 fn=multiply"

    plan = "kernel=shunt_permute_tile_copy4 narrow=source tile=128x12 blocks=113 threads=192"
    counts = {"substituted": 1200, "saved_ns": 56789000}
    chosen = [{"op": line(i), "rule": "permute.rows", "plan": plan} | counts for i in range(CHOSEN)]
    reason = {"reason": "the contiguous runs are too short to move faster", "forwarded": 1200}
    declined = [{"op": line(CHOSEN + i)} | reason for i in range(DECLINED)]
    kernels = [
        {"name": f"_ZN2at6native{i}_{OWN}".ljust(250, "x"), "forwarded": 9} for i in range(KERNELS)
    ]
    share = {"ns": 2_000_000, "launches": 100, "after_ns": 1_500_000, "after_launches": 60}
    families = [{"family": f"a family of kernels {i}"} | share for i in range(FAMILIES)]
    profile = {"steps": 4, "step_ns": 60_000_000, "busy_ns": 42_000_000, "families": families}
    header = {"format": "shunt-record", "version": 1, "job": f"job-{OWN}", "mode": "observe"}
    return header | counts | {"ops": chosen + declined, "kernels": kernels, "profile": profile}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=4096)
    parser.add_argument(
        "--differ", action="store_true", help="no two records share a shape or a job"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rest = json.dumps(fullest_record(), separators=(",", ":")).removeprefix("{")
        for rank in range(options.records):
            own = rest.replace(OWN, str(rank if options.differ else 16))
            Path(folder, f"shunt-{rank}.json").write_text(f'{{"rank":{rank},{own}')
        began = time.perf_counter()
        for path in Path(folder).iterdir():
            path.read_bytes()
        reading = time.perf_counter() - began

        command = [str(LIBRARY.parent / "shunt"), "report", "--json", folder]
        began = time.perf_counter()
        report = json.loads(subprocess.check_output(command))
        seconds = time.perf_counter() - began
    assert report["totals"]["processes"] == options.records
    peak_mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
    cores = len(os.sched_getaffinity(0))
    print(f"{options.records} records of {len(rest) >> 10} KiB on {cores} cores")
    print(f"reading the files {reading:6.2f} s\nshunt report      {seconds:6.2f} s, {peak_mib} MiB")


if __name__ == "__main__":
    main()
