"""Probation with real PyTorch: right decoders, and the misreadings of build/faults/misread.so."""

import json
import re
from functools import partial

import pytest
from arms import LIBRARY
from conftest import UNFUSED

FAMILIES = ["strided_elementwise", "unrolled_elementwise", "sum", "layer_norm"]
FAMILIES += ["norm_parameters", "log_softmax", "cat", "roll"]
MISREAD = {
    "meaning": FAMILIES,
    "output": ["layer_norm", "norm_parameters", "cat", "roll"],
    "unwritten": ["norm_parameters"],
    "stride": ["strided_elementwise", "sum"],
}


@pytest.fixture(scope="module")
def jobs(start):
    start = partial(start, **UNFUSED)
    misread = {"LD_PRELOAD": str(LIBRARY.parent / "faults" / "misread.so")}
    scripts = {
        "stock": start("stock", "probation_job.py"),
        "on": start("on", "probation_job.py"),
        "no scratch": start("on", "probation_job.py", SHUNT_SCRATCH="0"),
        "blank": start("on", "probation_job.py", "blank"),
        "blocked": start("on", "probation_job.py", "blocked"),
        "blocked meaning": start("on", "probation_job.py", "blocked", MISREAD="meaning", **misread),
        "hard": start("on", "probation_job.py", "hard", SHUNT_VERIFY="100%"),
    } | {
        name: start("on", "probation_job.py", MISREAD=name, **misread)
        for name in MISREAD
        if name != "meaning"
    }
    for script in scripts.values():
        script.log = script.wait()
    return scripts


def found(script, what="digests"):
    return json.loads(re.search("found (.*)", script.log)[1])[what]


def test_every_family_passes_and_its_first_calls_bits_are_its_seconds(jobs):
    digests = found(jobs["on"])
    assert [name for name, calls in digests.items() if len(set(calls)) > 1] == []
    assert digests != found(jobs["stock"]), "no case shows whose bits the job got"
    assert "probation" not in {row["name"] for row in jobs["on"].report()["reasons"]}
    assert sum(jobs["on"].substituted().values()) >= 3 * len(digests)


@pytest.mark.parametrize("name", ["no scratch", "blank", "blocked"])
def test_bits_do_not_depend_on_scratch_on_earlier_data_or_on_a_late_verdict(jobs, name):
    assert found(jobs[name]) == found(jobs["on"])


@pytest.mark.parametrize("name", ["blocked", "blocked meaning"])
def test_the_wait_is_bounded(jobs, name):
    assert "log_softmax, 4099 rows" in found(jobs[name], "queued while blocked")


@pytest.mark.parametrize("misreading", MISREAD)
def test_a_misreading_is_stopped_before_the_job_sees_a_wrong_value(jobs, misreading):
    script = jobs.get(misreading) or jobs[f"blocked {misreading}"]
    assert set(re.findall(r"a (\w+) kernel gave", script.log)) == set(MISREAD[misreading])
    stock, right = found(jobs["stock"]), found(jobs["on"])
    for name, digests in found(script).items():
        is_misread = re.match(r"\w+", name)[0] in MISREAD[misreading]
        assert digests == (stock if is_misread else right)[name], name


def test_an_ignored_weight_shows_even_while_it_is_all_ones(jobs):
    assert len(re.findall("a layer_norm kernel .* dtype=bf16", jobs["blocked meaning"].log)) == 2


def test_hard_data_raises_no_false_alarm(jobs):
    summary = jobs["hard"].report()
    assert summary["quarantined"] == [], jobs["hard"].log
    checked = {row["rule"]: row["checked"] for row in summary["rules"]}
    print(checked)
    assert all(checked[f"reduce.{rule}"] >= 20 for rule in ("direct", "norm", "softmax"))
