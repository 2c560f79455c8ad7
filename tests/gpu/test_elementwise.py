"""Bit identity with stock PyTorch, over every byte of each output's storage."""

import pickle
from collections import Counter

import numpy as np
import pytest
from conftest import UNFUSED

CASES = 2400
FUNCTIONS = ["copy", "cast", "negate", "where", "add", "subtract", "multiply", "divide"]
RULES = ["permute.rows", "permute.gather", "permute.trans"]


@pytest.fixture(scope="module")
def results(start, tmp_path_factory):
    files = {arm: tmp_path_factory.mktemp(arm) / "results" for arm in ("stock", "exact")}
    scripts = [
        start(arm, "elementwise_cases.py", CASES, file, **UNFUSED) for arm, file in files.items()
    ]
    for script in scripts:
        script.wait()
    return *(pickle.loads(file.read_bytes()) for file in files.values()), scripts[1].substituted()


def shunt_kernels(case):
    return [name for name in case["kernels"] if name.startswith("shunt_")]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_same_bits_as_stock(results, function):
    stock, shunt, _ = results
    pairs = [pair for pair in zip(stock, shunt, strict=True) if pair[0]["function"] == function]
    wrong = [b["about"] for a, b in pairs if not np.array_equal(a["bytes"], b["bytes"])]
    assert wrong == []
    assert not any(shunt_kernels(a) for a, _ in pairs)
    assert sum(bool(shunt_kernels(b)) for _, b in pairs) > len(pairs) / 2


def test_every_rule_and_kernel_family_fired(results):
    _, shunt, substituted = results
    assert min(substituted[rule] for rule in RULES) >= 50
    families = Counter(name.rstrip("0123456789") for case in shunt for name in shunt_kernels(case))
    for shape in "rows", "ragged", "short", "tile":
        for functor in "copy", "where", "unary", "binary":
            assert families[f"shunt_permute_{shape}_{functor}"] >= 3
