"""CUPTI finds no kernel, copy or memset that Shunt did not see."""

from collections import Counter
from functools import cache

import pytest
from arms import LIBRARY
from queue_support import Outcome, build_extension, build_oracle

EXTENSION = ["static_runtime", "linked_driver", "driver_entry_point"]
LIBRARIES = ["cudnn", "cufft", "cusolver", "cusparse", "nccl"]
# Each list of parts has a process. Those that need the extension wait for it to be built.
PROCESSES = [
    ["aot_inductor"],
    ["jax"],
    ["triton", "cupy", "compiled"],
    ["pytorch", "cublas", *EXTENSION, "graphs", "planted_bypass", *LIBRARIES],
]
# A part must have run a kernel with this in its name, or else it has not used its library.
KERNELS = {
    "aot_inductor": "triton_",
    "jax": "",
    "triton": "triton_count",
    "cupy": "cupy_",
    "compiled": "triton_",
    "pytorch": "zeta",
    "cublas": "gemm",
    "graphs": "cos",
    "cudnn": "cudnn",
    "cufft": "fft",
    "cusolver": "geqr",
    "cusparse": "cusparse",
    "nccl": "nccl",
} | dict.fromkeys(EXTENSION, "mix")


@pytest.fixture(scope="module")
def watch(start, tmp_path_factory):
    variables = {
        "LD_PRELOAD": str(LIBRARY.parent / "faults" / "watched.so"),
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "NCCL_SOCKET_IFNAME": "lo",
    }
    started = {}
    for parts in PROCESSES:
        log = tmp_path_factory.mktemp("oracle") / "activities"
        extension = build_extension() if EXTENSION[0] in parts else ""
        arguments = build_oracle(), extension, log, *parts
        script = start("on", "queue_oracle_job.py", *arguments, **variables)
        started |= dict.fromkeys(parts, (script, log))
    finish = cache(Outcome)

    def activities_of(part):
        script, log = started[part]
        outcome, rows = finish(script), []
        for row in map(str.split, log.read_text().splitlines()):
            if row == ["end", part]:
                return outcome, rows
            rows = [] if row[0] == "end" else [*rows, tuple(row)]
        pytest.fail(outcome.output[-6000:])

    return activities_of


def test_the_oracle_finds_a_planted_bypass(watch):
    _, rows = watch("planted_bypass")
    unseen = Counter(kind for verdict, kind, *_ in rows if verdict == "unseen")
    assert unseen == {"kernel": 4, "copy": 4, "memset": 4}, Counter(rows)


@pytest.mark.parametrize("part", list(reversed(KERNELS)))
def test_shunt_sees_everything_that_runs(watch, part):
    outcome, rows = watch(part)
    print(Counter(row[:3] for row in rows))
    assert not Counter(row for row in rows if row[0] != "seen")
    kernels = {row[3] for row in rows if row[1] == "kernel"}
    assert any(KERNELS[part] in name for name in kernels), kernels
    if part in EXTENSION:
        assert {row[1] for row in rows} >= {"kernel", "copy", "memset"}
    outcome.assert_was_queued(least=1)
