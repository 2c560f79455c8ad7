"""Shunt under the real ttnn wheel, on its mock device.

ttnn validates each call, lays out its cores and L1, and builds the program. No kernel runs.
"""

import csv
import importlib.metadata
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import cluster
import fake_sfpi
import pytest
import yaml

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"
EXPECTED = list(csv.DictReader((HERE.parent / "data/agmm_expected.csv").read_text().splitlines()))
CALL = {"m": 320, "k": 5376, "n": 7168}


@pytest.fixture(scope="session")
def kernel_cache(tmp_path_factory):
    fake_sfpi.install(Path(importlib.util.find_spec("ttnn").origin).parent)
    return tmp_path_factory.mktemp("kernels")


@pytest.fixture
def run(tmp_path, kernel_cache):
    """Gives what became of each call, and Shunt's report."""

    def run_calls(calls, hardware=None, enable="agmm.blocks"):
        hardware = hardware or cluster.blackhole_ring()
        chips = len(hardware["arch"])
        (tmp_path / "cluster.yaml").write_text(yaml.dump(hardware))
        (tmp_path / "calls.json").write_text(json.dumps(calls))
        environment = os.environ | {
            "TT_METAL_MOCK_CLUSTER_DESC_PATH": "cluster.yaml",
            "TT_METAL_CACHE": str(kernel_cache),
            "TT_METAL_INSPECTOR": "0",
            "TT_METAL_INSPECTOR_RPC": "0",
            "TT_LOGGER_LEVEL": "error",
            "LD_PRELOAD": str(BUILD / "libshunt.so"),
            "SHUNT_DIR": str(tmp_path / "records"),
            "SHUNT_ENABLE": enable,
        }
        job = [sys.executable, HERE / "job.py", str(chips), "calls.json", "results.json"]
        subprocess.run(job, env=environment, cwd=tmp_path, check=True)
        report = [BUILD / "shunt", "report", "--json", tmp_path / "records"]
        results = json.loads((tmp_path / "results.json").read_text())
        return results, json.loads(subprocess.check_output(report))

    return run_calls


def reasons(report):
    return {row["name"]: row["forwarded"] for row in report["reasons"]}


def test_the_call_binds_to_shunt_which_reads_real_tensors(run):
    calls = [CALL | {"batch": 3, "m": 100, "dtype": "bfloat8_b"}, CALL | {"plain": 1}]
    results, report = run(calls)
    assert results == ["built", "built"]
    assert report["jobs"][0]["framework"] == f"ttnn {importlib.metadata.version('ttnn')}"
    assert [row["op"] for row in report["chosen"] + report["declined"]] == [
        "agmm m=384 k=5376 n=7168 ring=4 swiglu=0 addcmul=0 grid=12x10 links=2",
        "matmul m=320 k=5376 n=7168 dtype=bf16",
    ]


def is_valid_call(row):
    """ttnn takes SwiGLU only on whole pairs of tiles, and not together with addcmul."""
    return row["swiglu"] == "0" or (int(row["n"]) % 64 == 0 and row["addcmul"] == "0")


def as_calls(row):
    """A row's call without a config, and with the row's answer written out."""
    number = {name: int(cell) for name, cell in row.items() if name != "grid"}
    bare = {name: number[name] for name in ("m", "k", "n", "swiglu", "addcmul")}
    config = ("m_block", "k_block", "n_block", "sub_h", "sub_w", "grid_x", "grid_y")
    senders = number["grid_x" if number["transposed"] else "grid_y"]
    return bare, bare | {
        "config": [number[name] for name in config],
        "transposed": bool(number["transposed"]),
        "workers": -(-senders // 2),
    }


@pytest.mark.parametrize("chips", [2, 4, 8])
@pytest.mark.parametrize("columns", [11, 12, 13])
def test_ttnn_builds_the_program_of_tenstorrents_answer(run, chips, columns):
    """The program cache is keyed by the whole config, so a hit shows that the two are the same."""
    rows = [
        row
        for row in EXPECTED
        if (row["ring"], row["grid"]) == (str(chips), f"{columns}x10")
        and row["m_block"]
        and is_valid_call(row)
    ]
    calls = [call for row in rows for call in as_calls(row)]
    results, report = run(calls, cluster.blackhole_ring(chips, fused_off_columns=13 - columns))
    assert set(results[0::2]) <= {"built", "cached"}
    assert set(results[1::2]) == {"cached"}
    assert report["rules"][0]["substituted"] == reasons(report)["own_config"] == len(rows)


def test_the_callers_config_is_kept_and_judged(run):
    own = {"config": [2, 7, 8, 2, 2, 12, 9]}
    other_subblock = {"config": [2, 7, 8, 1, 2, 12, 9]}
    bad_k_block = {"config": [2, 8, 8, 2, 2, 12, 9]}
    past_l1 = {"config": [16, 7, 16, 2, 2, 12, 9]}
    configs = [own, own, other_subblock, bad_k_block, past_l1]
    results, report = run([CALL | config for config in configs])
    assert results[:3] == ["built", "cached", "built"]
    assert "must evenly divide" in results[3]
    assert "L1" in results[4]
    assert reasons(report) == {"own_config": 5}


def test_every_count_of_links_is_served_or_declined(run):
    shapes = [{"m": 320}, {"m": 1280, "n": 2816}, {"m": 9000}]  # wide, narrow and transposed
    calls = [CALL | shape | {"links": links} for shape in shapes for links in (1, 2, 3, 4)]
    results, report = run(calls)
    assert results.count("built") == report["rules"][0]["substituted"] == 10
    assert reasons(report) == {"links": 2}


def test_operands_that_would_overflow_l1_are_declined(run):
    wide = [{"dtype": "float32"}, {"bias": "float32"}, {"output": "float32"}]
    narrow = [{"dtype": "bfloat4_b"}, {"bias": "bfloat16"}, {"output": "bfloat8_b"}]
    results, report = run([CALL | change for change in wide + narrow])
    assert results[3:] == ["built"] * 3
    assert reasons(report) == {"types": 3}


def test_unless_it_is_enabled_the_rule_changes_nothing(run):
    """Left alone, ttnn takes the whole grid, leaves no core for the fabric, and refuses."""
    results, report = run([CALL], enable="none")
    assert "Illegal NOC usage" in results[0]
    assert reasons(report) == {"unmeasured": 1}


def test_ttnns_errors_reach_the_program(run):
    results, _ = run([CALL | {"axis": 7}, CALL])
    assert "cluster axis 7 is out of range" in results[0]
    assert results[1] == "built"


def test_wormhole_is_left_alone(run):
    _, report = run([CALL], cluster.wormhole_pair())
    assert reasons(report) == {"other_hardware": 1}
