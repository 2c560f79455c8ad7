"""bench/fit/ without a GPU: on kept sweeps, and on timings that a model with known numbers made."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from conftest import BUILD
from fit import card, data, sums, tile
from fit.model import Device, first_guesses
from fit.outcome import outcome

KEPT = sorted(data.FOLDER.glob("*.xz"))
NOISE = 0.005


@pytest.fixture(scope="module")
def sweep():
    return data.load(data.FOLDER / "h100.txt.xz")


def planted_device(sweep, prefix):
    """Each coefficient is a quarter above or a fifth below where the fit starts."""
    device = Device(sweep.card)
    guesses = first_guesses(prefix).items()
    device.update({path: x * (1.25 if i % 2 else 0.8) for i, (path, x) in enumerate(guesses)})
    return device


def noisy(values):
    return values * np.random.default_rng(len(values)).normal(1, NOISE, len(values))


def assert_recovered(found, planted, prefix, names):
    for name in names.split():
        assert found[prefix + name] == pytest.approx(planted[prefix + name], rel=0.05), name


def test_planted_tile_coefficients_are_recovered(sweep):
    planted, found = planted_device(sweep, "matmul.tiling."), Device(sweep.card)
    matmuls = []
    for timed in sweep.parts("matmul").fitted[:400]:
        us = noisy(planted.tiling_model([timed.op] * len(timed.us), [*timed.us])())
        matmuls.append(replace(timed, us=dict(zip(timed.us, us, strict=True))))
    tile.fit_model(found, matmuls)
    names = "launch_us tensor_us shared_row_us l2_row_us latency_us cooperative_store_us"
    assert_recovered(found, planted, "matmul.tiling.", names + " bandwidth_share partial_weight")


def test_planted_costs_of_sums_are_recovered(sweep):
    planted, found = planted_device(sweep, "reduce.cost."), Device(sweep.card)
    real = sweep.parts("reduce").fitted
    speedups = noisy(planted.sum_model([timed.op for timed in real])())
    made = [
        replace(timed, us={"vendor": speedup, "reduce.direct": 1})
        for timed, speedup in zip(real, speedups, strict=True)
    ]
    sums.fit_model(found, made)
    assert_recovered(found, planted, "reduce.cost.", "vendor_load_us load_us vendor_finish_us")


@pytest.mark.parametrize("path", KEPT, ids=lambda path: path.name)
def test_a_kept_sweep_gives_the_committed_file(path):
    kept = data.load(path)
    device = card.fit_device(kept)
    assert card.file_text(kept, device) == (card.FOLDER / f"{kept.card.name}.inc").read_text()
    assert dict(device) == dict(Device(kept.card))
    for kind in card.KINDS:
        held_out = outcome(device, kept.parts(kind.word).held_out)
        assert held_out.score > 0 and held_out.slower <= len(held_out.ops) / 100


def test_a_new_card_gets_only_the_rules_that_won_on_it(sweep):
    other = sweep.card._replace(model="NVIDIA RTX A6000", compute_capability=86, sm_count=84)
    winning = data.Sweep(other, sweep.parts("reduce").fitted[:400])
    text = card.file_text(winning, card.fit_device(winning))
    assert '.name = "a6000",' in text and ".sm_count = 84," in text
    assert "RULE_REDUCE_DIRECT" in text and "RULE_MATMUL_TILE" not in text

    slowed = [
        replace(timed, us=timed.us | {"vendor": min(timed.us.values()) / 2})
        for timed in winning.timed
    ]
    losing = data.Sweep(other, slowed)
    assert "RULE_" not in card.file_text(losing, card.fit_device(losing))


def test_an_interrupted_sweep_keeps_its_timings(tmp_path, monkeypatch):
    def lines():
        yield "NVIDIA GH200 480GB\t90\t132\t130200\t3600000"
        yield "0\treduce shape=4096x4096 dim=0 dtype=f32\tvendor 30\treduce.direct 24.5"
        raise KeyboardInterrupt

    monkeypatch.setattr(data, "FOLDER", tmp_path)
    path = data.save(lines())
    assert path.name == "gh200.txt.xz"
    assert [timed.us for timed in data.load(path).timed] == [{"vendor": 30, "reduce.direct": 24.5}]


@pytest.mark.parametrize("ops", [0, 300])
def test_a_short_sweep_is_refused(sweep, ops):
    with pytest.raises(ValueError, match="sweep for longer"):
        card.fit_device(data.Sweep(sweep.card, sweep.timed[:ops]))


def test_every_cards_file_is_built_in():
    for path in card.FOLDER.glob("*.inc"):
        command = [BUILD / "shunt", "explain", "--device", path.stem]
        line = ["reduce", "shape=65536x256", "dim=0", "dtype=bf16"]
        answer = subprocess.run(command + line, capture_output=True, text=True, check=True)
        assert "kernel=shunt_reduce_" in answer.stdout


def test_the_sweeps_library_replaces_a_sum_that_the_rules_leave(run_job):
    job = """
        from fake_reductions import *
        print(sum_rows(Torch(), np.zeros(128, np.float32), np.zeros((3000, 128), np.float32)))
    """
    assert run_job(job, SHUNT_MIN_BYTES="").stdout == "False\n"
    unlimited = str(BUILD / "fit" / "libshunt.so")
    assert run_job(job, SHUNT_MIN_BYTES="", LD_PRELOAD=unlimited).stdout == "True\n"
