"""Sums, norms, concatenations and rolls on a GPU, under stock PyTorch and under Shunt."""

import json
from collections import Counter

import pytest
from conftest import UNFUSED

SUM_RULES = ["reduce.tma", "reduce.direct"]
ALL_RULES = [*SUM_RULES, "reduce.norm", "reduce.softmax"]


@pytest.fixture(scope="module")
def finished(start, sanitizer, tmp_path_factory):
    """Starts every run at once. Gives a function from a run's name to its results and counts."""
    folder = tmp_path_factory.mktemp("reduce")

    def begin(name, arm, *groups, **options):
        return start(arm, "reduce_cases.py", folder / name, *groups, **UNFUSED, **options)

    uncached = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    runs = {
        "stock": ["stock", "accuracy", "special_values"],
        "rounded": ["on", "accuracy", "special_values"],
        "stock bits": ["stock", "ordered_bits"],
        "bits": ["on", "ordered_bits"],
        "integers": ["on", "shapes", "tails", "several_launches"],
        "copies": ["exact", "copies"],
        "streams": ["on", "streams"],
    }
    scripts = {name: begin(name, *arguments) for name, arguments in runs.items()}
    for tool in "memcheck", "racecheck":
        scripts[tool] = begin(tool, "on", "every_kernel", tool=sanitizer(tool), **uncached)

    def finish(name):
        scripts[name].wait()
        counts = {} if name.startswith("stock") else scripts[name].substituted()
        return json.loads((folder / name).read_text()), Counter(counts)

    return finish


@pytest.fixture(scope="module")
def rounded(finished):
    stock, _ = finished("stock")
    shunt, counts = finished("rounded")
    assert all(counts[rule] for rule in ALL_RULES), counts
    return stock, shunt


def test_error_is_within_half_as_much_again_as_stocks(rounded):
    stock, shunt = (arm["accuracy"] for arm in rounded)
    ratios = {name: shunt[name] / stock[name] for name in stock if shunt[name]}
    print(f"error over stock's: {min(ratios.values()):.2f} to {max(ratios.values()):.2f}")
    assert not {name: ratio for name, ratio in ratios.items() if not ratio <= 1.5}


def test_nan_and_infinity_go_where_they_do_in_stock(rounded):
    stock, shunt = (arm["special_values"] for arm in rounded)
    assert not [name for name in stock if stock[name] != shunt[name]]


def test_sums_and_norms_in_pytorchs_order_give_its_bits(finished):
    (stock, _), (shunt, counts) = finished("stock bits"), finished("bits")
    expected, bits = stock["ordered_bits"], shunt["ordered_bits"]
    assert [name for name in expected if bits[name] != expected[name]] == []
    assert counts["reduce.tma"] >= 12 and counts["reduce.norm"] >= 600, counts
    assert sum(counts[rule] for rule in SUM_RULES) >= 31 + 150, counts


def test_sums_of_integers_are_exact_for_every_tail(finished):
    _, counts = finished("integers")
    assert all(counts[rule] for rule in SUM_RULES), counts
    assert sum(counts[rule] for rule in SUM_RULES) >= 250 + 15 + 9 * 270 + 4 * 2


def test_cat_stack_and_roll_keep_every_bit(finished):
    _, counts = finished("copies")
    assert sum(count for rule, count in counts.items() if rule.startswith("permute")) >= 5 * 12


def test_concurrent_streams_and_a_graph(finished):
    _, counts = finished("streams")
    assert sum(counts[rule] for rule in SUM_RULES) == 2 + 4 * 200


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_compute_sanitizer_is_clean(finished, tool):
    _, counts = finished(tool)
    assert all(counts[rule] for rule in ALL_RULES), counts
