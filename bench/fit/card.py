"""Turns a sweep into the text of its card's file in rules/device/."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from fit import sums, tile
from fit.data import Sweep, Timed
from fit.model import Device
from fit.outcome import outcome
from fit.solve import significant

FOLDER = Path(__file__).resolve().parents[2] / "rules" / "device"
LEAST_OPS = 200  # of a kind, to fit its numbers


class Kind(NamedTuple):
    word: str  # the first of an op's line, and of its fields' paths
    rules: list[str]
    fit: Callable[[Device, Sequence[Timed]], None]


KINDS = [
    Kind("matmul", ["RULE_MATMUL_TILE"], tile.fit),
    Kind("reduce", ["RULE_REDUCE_TMA", "RULE_REDUCE_DIRECT"], sums.fit),
]


def timed_kinds(sweep: Sweep) -> list[Kind]:
    """A card whose cuBLAS has none of the kernels that the tile model describes has no matmuls."""
    return [kind for kind in KINDS if sweep.parts(kind.word).fitted]


def fit_device(sweep: Sweep) -> Device:
    if not timed_kinds(sweep):
        raise ValueError("no op was timed: sweep for longer")
    card = sweep.card
    device = Device(card)
    device.update(
        {
            "compute_capability": card.compute_capability,
            "sm_count": card.sm_count,
            "copy_bytes_per_us": int(significant(card.copy_bytes_per_us, 2)),
        }
    )
    for kind in timed_kinds(sweep):
        fitted = sweep.parts(kind.word).fitted
        if len(fitted) < LEAST_OPS:
            raise ValueError(
                f"a fit needs {LEAST_OPS} {kind.word} ops and has {len(fitted)}: sweep for longer"
            )
        if kind.word == "matmul":
            device.update({"matmul.tiling.compute_capability": card.compute_capability})
            device.update({"matmul.tiling.library": card.cublas})
        kind.fit(device, fitted)
    return device


def file_lines(sweep: Sweep, device: Device) -> Iterator[str]:
    card = sweep.card
    yield f"/* Generated from bench/fit/data/{card.name}.txt.xz: see docs/fitting.md. */"
    yield f'.name = "{card.name}",'
    yield f".measured = MEASURED_BY_BENCHMARKS({card.compute_capability})"
    for kind in timed_kinds(sweep):
        if outcome(device, sweep.parts(kind.word).held_out).score > 0:
            yield from (f"    | RULE_BIT({rule})" for rule in kind.rules)
    yield ","
    for _, paths in groupby(device, lambda path: path.rpartition(".")[0]):
        yield ""
        yield from (f".{path} = {device[path]:.10g}," for path in paths)


def file_text(sweep: Sweep, device: Device) -> str:
    return "\n".join(file_lines(sweep, device)).replace("\n,", ",") + "\n"


def report(sweep: Sweep, devices: dict[str, Device]) -> Iterator[str]:
    yield f"Speed-up over the vendor's choice, on ops that were not fitted: {sweep.card.model}"
    for kind in timed_kinds(sweep):
        parts = sweep.parts(kind.word)
        for title, ops in ("held out", parts.held_out), ("of the benchmark jobs", parts.jobs):
            if ops:
                yield f"{len(ops)} {kind.word} ops {title}"
                yield from (f"  {name}: {outcome(device, ops)}" for name, device in devices.items())
