"""The rules for indexing, depthwise convolutions, softmaxes across an axis and small matmuls,
beside stock PyTorch and against float64."""

import json
from functools import partial
from itertools import product

import pytest

EXACT_RULES = ["index.gather", "index.add", "conv.depthwise"]
RULES = [*EXACT_RULES, "reduce.softmax", "matmul.small"]
FAMILIES = {
    "gather": "index.gather",
    "add": "index.add",
    "conv": "conv.depthwise",
    "softmax": "reduce.softmax",
    "product": "matmul.small",
}
SANITIZED = [*product(["memcheck", "racecheck"], FAMILIES)]
# Shunt's call of cuFuncGetName on cuBLAS's kernels counts as an error of the API.
ONLY_KERNELS = "--report-api-errors=no"
WRONG = ["gather", "add", "bags"]
ONE_ROUNDING = 2**-24


@pytest.fixture(scope="module")
def scripts(start, sanitizer):
    def cases(arm, *arguments, **options):
        return start(arm, "slow_kernel_cases.py", *arguments, **options)

    on = partial(cases, "on")
    return (
        {arm: cases(arm) for arm in ("stock", "on", "exact")}
        | {"checked": on(SHUNT_VERIFY="1"), "huge": on("huge")}
        | {
            (tool, family): on("small", family, tool=[*sanitizer(tool), ONLY_KERNELS])
            for tool, family in SANITIZED
        }
        | {name: on("wrong", name) for name in WRONG}
    )


@pytest.fixture(scope="module")
def results(scripts):
    def last_answer(output):
        return json.loads([line for line in output.splitlines() if line.startswith("{")][-1])

    return {arm: last_answer(scripts[arm].wait()) for arm in ("stock", "on", "exact", "checked")}


def differing(results, arm, other, *kinds):
    return [
        name
        for name, answer in results[arm].items()
        if answer["kind"] in kinds and answer["digest"] != results[other][name]["digest"]
    ]


def test_every_rule_fires_and_only_three_in_exact_mode(scripts, results):
    assert all(scripts["on"].substituted()[rule] >= 100 for rule in RULES)
    assert [rule for rule in RULES if scripts["exact"].substituted().get(rule)] == EXACT_RULES
    assert differing(results, "exact", "stock", "bits", "rounds") == []


def test_gathers_sorted_adds_and_two_passes_of_a_convolution_have_stocks_bits(results):
    assert differing(results, "on", "stock", "bits") == []


def test_errors_are_at_most_one_and_a_half_times_stocks(results):
    worse = {
        name: (answer["error"], results["stock"][name]["error"])
        for name, answer in results["on"].items()
        if answer["kind"] != "bits"
        and not answer["error"] <= 1.5 * max(results["stock"][name]["error"], ONE_ROUNDING)
    }
    assert worse == {}


def test_bits_repeat_where_stocks_do_and_checks_change_none(scripts, results):
    assert {answer["kind"] for answer in results["on"].values() if not answer["repeats"]} <= {
        "atomic"
    }
    assert differing(results, "checked", "on", "bits", "rounds") == []
    rows = {row["rule"]: row for row in scripts["checked"].report()["rules"]}
    assert all(rows[rule]["checked"] and not rows[rule].get("mismatches") for rule in RULES)


@pytest.mark.parametrize("name", WRONG)
def test_an_index_out_of_range_fails_as_in_stock(scripts, name):
    output = scripts[name].wait()
    assert "device-side assert triggered" in output and "Shunt's kernel" in output


def test_tensors_past_2_to_the_31_are_right(scripts):
    assert "right" in scripts["huge"].wait()


@pytest.mark.parametrize(("tool", "family"), SANITIZED)
def test_compute_sanitizer_is_clean(scripts, tool, family):
    assert "0 errors" in scripts[tool, family].wait()
    assert scripts[tool, family].substituted()[FAMILIES[family]]
