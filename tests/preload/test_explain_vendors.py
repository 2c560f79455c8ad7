"""What `shunt explain` answers for Tenstorrent's and Ascend's devices."""

import csv
import json
import subprocess

import pytest
from conftest import BUILD, HERE


def explain(device, *lines):
    command = [BUILD / "shunt", "explain", "--json", "--device", device, "-"]
    done = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_agmm_gives_every_one_of_tenstorrents_answers():
    rows = list(csv.DictReader((HERE.parent / "data/agmm_expected.csv").read_text().splitlines()))
    template = "agmm m={m} k={k} n={n} ring={ring} swiglu={swiglu} addcmul={addcmul} grid={grid}"
    answers = explain("blackhole", *(template.format_map(row) for row in rows))
    assert len(rows) == 600
    for row, answer in zip(rows, answers, strict=True):
        if not row["m_block"]:
            assert answer["rule"] is None and "error" not in answer, row
            continue
        assert answer["rule"] == "agmm.blocks", row
        found = [*answer["grid"], answer["transposed"], *answer["blocks"], *answer["subblock"]]
        assert found == [int(cell) for cell in list(row.values())[7:]], row


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ("m=0 k=768 n=64 ring=1", "m=0"),
        ("m=64 k=768 n=64", "ring= is missing"),
        ("m=64 k=768 n=64 ring=0", "ring=0"),
        ("m=64 k=768 n=99999999999999999999 ring=1", "n=9999"),
        ("m=64 k=768 n=64 ring=1 grid=12", "grid="),
        ("m=64 k=768 n=64 ring=1 grid=0x10", "grid="),
        ("m=64 k=768 n=64 ring=1 swiglu=2", "swiglu=2"),
    ],
)
def test_a_bad_agmm_line_names_its_fault(fields, cause):
    assert cause in explain("blackhole", f"agmm {fields}")[0]["error"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("shape=48x300x12 dims=2,0,1 dtype=f32", ("permute.gather", 12, 256)),
        ("shape=48x300x8192 dims=2,0,1 dtype=f32", ("permute.trans", 64, 64)),
        ("shape=48x300x63 dims=2,0,1 dtype=f32", ("permute.gather", 63, 64)),
        ("shape=48x300x64 dims=2,0,1 dtype=f32", ("permute.trans", 64, 64)),
        ("shape=48x300x127 dims=2,0,1 dtype=bf16", ("permute.gather", 127, 32)),
        ("shape=48x300x128 dims=2,0,1 dtype=bf16", ("permute.trans", 64, 64)),
        ("shape=48x300x32 dims=2,0,1 dtype=f64", ("permute.trans", 32, 128)),
        ("shape=48x100x12 dims=2,0,1 dtype=f32", ("permute.gather", 12, 64)),
        ("shape=48x300x12 dims=2,1,0 dtype=f32", ("permute.gather", 12, 32)),
        ("shape=48x1x12 dims=2,0,1 dtype=f32", ("permute.gather", 12, 1)),
        ("shape=4000000000x2 dims=1,0 dtype=f32", ("permute.gather", 2, 2048)),
        ("shape=48x300x? dims=2,0,1 dtype=f32", ("permute.trans", None, None)),
        ("shape=48x300x12 dims=2,0,1 dtype=f32 dynamic=1", ("permute.trans", None, None)),
        ("shape=48x300x1 dims=2,0,1 dtype=f32", (None, None, None)),
        ("shape=48x300x1 dims=1,0,2 dtype=f32", (None, None, None)),
        ("shape=48x300x12 dims=1,0,2 dtype=f32", (None, None, None)),
    ],
)
def test_the_910b_gets_its_own_geometry_as_advice(fields, expected):
    (answer,) = explain("910b", f"permute {fields}")
    assert "error" not in answer
    assert (answer["rule"], answer.get("x_block"), answer.get("r_block")) == expected
    assert not answer["rule"] or "advice only" in answer["note"]


def test_a_gpu_plan_needs_every_extent():
    (answer,) = explain("h100", "permute shape=4800x300x? dims=2,0,1 dtype=f32")
    assert "every extent" in answer["reason"]
