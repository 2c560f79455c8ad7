"""reduce.batch_norm and reduce.group_norm beside stock PyTorch, and against float64."""

import json

import pytest

RULES = ["reduce.batch_norm", "reduce.group_norm"]
TOOLS = ["memcheck", "racecheck"]
ONE_ROUNDING = 2**-24


@pytest.fixture(scope="module")
def scripts(start, sanitizer):
    return {
        "stock": start("stock", "channel_norm_cases.py"),
        "on": start("on", "channel_norm_cases.py"),
        "checked": start("on", "channel_norm_cases.py", "small", SHUNT_VERIFY="1"),
        "exact": start("exact", "channel_norm_cases.py", "small"),
    } | {
        tool: start("on", "channel_norm_cases.py", "small", tool=sanitizer(tool)) for tool in TOOLS
    }


@pytest.fixture(scope="module")
def results(scripts):
    def last_answer(output):
        return json.loads([line for line in output.splitlines() if line.startswith("{")][-1])

    return {arm: last_answer(scripts[arm].wait()) for arm in scripts if arm not in TOOLS}


def test_both_rules_fire_but_not_in_exact_mode(scripts, results):
    assert all(scripts["on"].substituted()[rule] >= 50 for rule in RULES)
    assert not any(scripts["exact"].substituted().get(rule) for rule in RULES)
    assert results["exact"]["digests"].items() <= results["stock"]["digests"].items()


def test_errors_are_at_most_one_and_a_half_times_stocks(results):
    worse = {
        (name, index): (ours, stocks)
        for name, errors in results["on"]["errors"].items()
        for index, (ours, stocks) in enumerate(
            zip(errors, results["stock"]["errors"][name], strict=True)
        )
        if not ours <= 1.5 * max(stocks, ONE_ROUNDING)
    }
    assert worse == {}


def test_the_elementwise_passes_have_stocks_bits(results):
    assert results["on"]["exact"] == results["stock"]["exact"] != {}


def test_bits_repeat_and_checks_change_none(scripts, results):
    assert results["on"]["repeats"]
    assert results["checked"]["digests"].items() <= results["on"]["digests"].items()
    checked = {row["rule"]: row.get("checked") for row in scripts["checked"].report()["rules"]}
    assert all(checked[rule] for rule in RULES)


@pytest.mark.parametrize("tool", TOOLS)
def test_compute_sanitizer_is_clean(scripts, tool):
    assert "0 errors" in scripts[tool].wait()
    assert all(scripts[tool].substituted()[rule] for rule in RULES)
