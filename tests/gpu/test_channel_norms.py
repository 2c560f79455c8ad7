"""reduce.batch_norm and reduce.group_norm beside stock PyTorch, and against float64."""

import json

import pytest

RULES = ["reduce.batch_norm", "reduce.group_norm"]
ENABLED = {"SHUNT_ENABLE": ",".join(RULES)}
ONE_ROUNDING = 2**-24


@pytest.fixture(scope="module")
def scripts(start):
    return {
        "stock": start("stock", "channel_norm_cases.py"),
        "enabled": start("on", "channel_norm_cases.py", **ENABLED),
        "checked": start("on", "channel_norm_cases.py", "small", SHUNT_VERIFY="1", **ENABLED),
        "default": start("on", "channel_norm_cases.py", "small"),
    }


@pytest.fixture(scope="module")
def results(scripts):
    def last_answer(output):
        return json.loads([line for line in output.splitlines() if line.startswith("{")][-1])

    return {arm: last_answer(script.wait()) for arm, script in scripts.items()}


def test_both_rules_fire_only_if_enabled(scripts, results):
    assert all(scripts["enabled"].substituted()[rule] >= 50 for rule in RULES)
    assert not any(scripts["default"].substituted().get(rule) for rule in RULES)
    assert results["default"]["digests"].items() <= results["stock"]["digests"].items()


def test_errors_are_at_most_one_and_a_half_times_stocks(results):
    worse = {
        (name, index): (ours, stocks)
        for name, errors in results["enabled"]["errors"].items()
        for index, (ours, stocks) in enumerate(
            zip(errors, results["stock"]["errors"][name], strict=True)
        )
        if not ours <= 1.5 * max(stocks, ONE_ROUNDING)
    }
    assert worse == {}


def test_the_elementwise_passes_have_stocks_bits(results):
    assert results["enabled"]["exact"] == results["stock"]["exact"] != {}


def test_bits_repeat_and_checks_change_none(scripts, results):
    assert results["enabled"]["repeats"]
    assert results["checked"]["digests"].items() <= results["enabled"]["digests"].items()
    checked = {row["rule"]: row.get("checked") for row in scripts["checked"].report()["rules"]}
    assert all(checked[rule] for rule in RULES)
