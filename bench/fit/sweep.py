"""Times matmuls and sums on the GPU at hand. data.py describes the lines that come out."""

import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from arms import LIBRARY, Worker
from random_views import MAX_SPAN_BYTES, Op, dense

from fit import draw

TOOLS = LIBRARY.parent / "fit"
SEED = 1
SUM_BATCH, SUM_ROUNDS = 100, 3
MATMUL_SHARE = 0.75  # of the sweep's time
DEBUG = "shunt: debug: "


class TilingTimer:
    def __init__(self, cublas: str) -> None:
        self.process = subprocess.Popen(
            [TOOLS / "time_tilings", cublas],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.matmuls = draw.matmuls(SEED)
        self.card = self.read()

    def read(self) -> str:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise SystemExit(f"time_tilings ended with status {self.process.wait()}")
        return str(line).rstrip("\n")

    def step(self) -> list[str]:
        calls, matmul = next(self.matmuls)
        print(matmul, file=self.process.stdin, flush=True)
        return [f"{calls}\t{line}"] if (line := self.read()) else []

    def close(self) -> None:
        self.process.communicate()


class SumTimer:
    """Three processes take turns: stock, a Shunt that uses TMA wherever it can, and one without."""

    def __init__(self) -> None:
        script = str(Path(__file__).parents[1] / "random_calls.py")
        forced = dict(LD_PRELOAD=str(TOOLS / "libshunt.so"), SHUNT_LOG="debug", SHUNT_ENABLE="all")
        self.workers = [
            Worker(script, "stock"),
            Worker(script, "on", **forced),
            Worker(script, "on", **forced, SHUNT_DISABLE="reduce.tma"),
        ]
        self.sums = draw.sums(SEED)

    def ask_all(self, method: str, argument: Any) -> list[Any]:
        with ThreadPoolExecutor() as pool:
            return list(pool.map(lambda w: w.ask(method=method, argument=argument), self.workers))

    def loaded_cublas(self) -> str:
        words = Path(f"/proc/{self.workers[0].process.pid}/maps").read_text().split()
        return next(word for word in words if "libcublasLt.so" in word)

    def copy_bytes_per_us(self) -> int:
        view = dense("float32", [MAX_SPAN_BYTES // 4])
        self.workers[0].ask(method="prepare", argument=[Op("copy", [view], view, {})])
        us = min(self.workers[0].ask(method="time", argument=[0] * 5))
        return round(2 * MAX_SPAN_BYTES / us)

    def step(self) -> list[str]:
        calls, ops = zip(*islice(self.sums, SUM_BATCH), strict=True)
        _, first, second = (list(map(decisions, logs)) for logs in self.ask_all("prepare", ops))
        taken = [i for i, seen in enumerate(second) if [*seen.values()] == ["reduce.direct"]]
        rounds = [
            [worker.ask(method="time", argument=taken) for worker in self.workers]
            for _ in range(SUM_ROUNDS)
        ]
        lines = []
        for place, index in enumerate(taken):
            [(op, rule)] = first[index].items()
            arms = {"vendor": 0, rule: 1, "reduce.direct": 2}
            us = {way: median(times[arm][place] for times in rounds) for way, arm in arms.items()}
            timings = [f"{way} {us[way]:.4g}" for way in us]
            lines.append("\t".join([str(calls[index]), op, *timings]))
        return lines

    def close(self) -> None:
        for worker in self.workers:
            worker.close()


def decisions(log: list[str]) -> dict[str, str]:
    """The rule or the reason that Shunt's debug log gives for each sum."""
    parts = [line.removeprefix(DEBUG).partition(": ") for line in log]
    return {op: outcome for op, _, outcome in parts if op.startswith("reduce ")}


def sweep(cublas: str | None, seconds: float) -> Iterator[str]:
    """The two kinds of work take turns, so a sweep that is cut short still has both."""
    sums = SumTimer()
    sums.ask_all("card", None)
    tilings = TilingTimer(cublas or sums.loaded_cublas())
    yield f"{tilings.card}\t{sums.copy_bytes_per_us()}"
    shares: dict[TilingTimer | SumTimer, float]
    shares = {tilings: MATMUL_SHARE, sums: 1 - MATMUL_SHARE}
    end = time.monotonic() + seconds
    spent = dict.fromkeys(shares, 0.0)
    while (start := time.monotonic()) < end:
        timer = min(spent, key=lambda timer: spent[timer] / shares[timer])
        yield from timer.step()
        spent[timer] += time.monotonic() - start
    tilings.close()
    sums.close()
