"""A run of each fuzzer from real inputs: short and the same each time, or FUZZ_SECONDS long."""

import json
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from chain_data import FOLDER as CHAINS
from replay import load
from replay_channel_norms import recording

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
SECONDS = os.environ.get("FUZZ_SECONDS")


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    replay = [sys.executable, ROOT / "tests" / "record" / "replay.py", "2.11"]
    variables = {"SHUNT_MIN_BYTES": "0", "PYTHONPATH": str(ROOT / "tests" / "standin")}
    command = [BUILD / "shunt", "run", "--dir", folder, "--", *replay]
    subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)
    return json.loads(next(folder.glob("*.json")).read_text())


def launch_seed(one, *build):
    parameters = map(bytes.fromhex, one["parameters"])
    front = struct.pack("8I", *one["grid"], *one["block"], *build) + one["name"].encode() + b"\0"
    return front + b"".join(struct.pack("H", len(p)) + p for p in parameters)


def launch(_):
    for case in [*load("2.11")["cases"].values(), *recording("2.11")["cases"].values()]:
        yield from (launch_seed(one, 211, 1300) for one in case["launches"])
    cases = load("2.16", CHAINS)["cases"].values()
    launches = (event[1] for events in cases for event in events if event[0] == "launch")
    yield from {one["name"]: launch_seed(one, 216, 1302) for one in launches}.values()


def op_line(record):
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    kinds = "permute|chain|reduce|norm|channels|index|conv|matmul|agmm"
    lines = re.findall(rf'\b(?:{kinds}) \w+=[^"`\n]*', json.dumps(record) + manual)
    return map(str.encode, lines)


def settings(_):
    yield b"SHUNT_MODE=exact\nSHUNT_DISABLE=matmul.pad, reduce\nSHUNT_SCRATCH=1.5 GiB"
    yield b"SHUNT_CANARY=5%\nSHUNT_JOB_ID=a\nSHUNT_VERIFY=0.01\nSHUNT_LOG=debug\nSHUNT_DIR=/a"
    yield b"SHUNT_AB_WINDOW=2\nSHUNT_AB_GROWTH_STEP=32"
    yield b"SHUNT_AB_A=off\nSHUNT_AB_B=mode=on;disable=all\nSHUNT_AB_WINDOW=4\nSHUNT_MDOE=on"
    yield b"\xef\xbb\xbfmode = observe # why\r\ndisable=permute.rows,reduce\nenable=none"


def short_record(record):
    lists = {key: value[:3] for key, value in record.items() if isinstance(value, list)}
    yield json.dumps(record | lists).encode()


def plan_file(_):
    names = "algorithm tile split reduction swizzle variant stages inner_shape cluster"
    entry = {"op": "matmul m=64 k=64 n=64 dtype=bf16", "kernel": dict.fromkeys(names.split(), 1)}
    origin = {"gpu": "NVIDIA H100", "sm_count": 132, "cublas": 130100}
    yield json.dumps({"format": "shunt-plan", "version": 1, **origin, "matmuls": [entry]}).encode()


def library(_):
    yield (BUILD / "standin" / "libcudart.so.13").read_bytes()


SEEDS = {
    "launch": (launch, 100_000),
    "op_line": (op_line, 20_000),
    "settings": (settings, 20_000),
    "record": (short_record, 1_000),
    "plan_file": (plan_file, 20_000),
    "library": (library, 20_000),
}


@pytest.mark.parametrize(
    "source", sorted(Path(__file__).parent.glob("fuzz_*.c")), ids=lambda p: p.stem
)
def test_no_input_upsets_the_sanitizers(source, record, tmp_path):
    seeds, runs = SEEDS[source.stem.removeprefix("fuzz_")]
    for number, seed in enumerate(seeds(record)):
        (tmp_path / str(number)).write_bytes(seed)
    length = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", f"-runs={runs}"]
    program = BUILD / "fuzz" / source.stem
    options = [*length, "-timeout=60", "-close_fd_mask=3", f"-artifact_prefix={program}-"]
    command = ["setarch", "-R", program, *options, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-4000:]
