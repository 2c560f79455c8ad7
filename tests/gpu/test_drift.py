"""In mode `on`, losses stay as close to stock's as those of stock runs with nudged weights."""

import json
import re
from functools import cache, partial
from itertools import combinations

import pytest
from losses import largest_gap

NUDGES = range(1, 13)
MODELS = ["Decoder", "Denoiser"]


@pytest.fixture(scope="module")
def scripts(start):
    start = partial(start, CUBLAS_WORKSPACE_CONFIG=":4096:8")
    return {
        "stock": start("stock", "drifting_job.py", "hasty", "plain", "plain", *NUDGES),
        "on": start("on", "drifting_job.py", "plain"),
    }


@cache
def losses(script):
    return json.loads(re.search("found (.*)", script.wait())[1])


@pytest.mark.parametrize("model", MODELS)
def test_losses_differ_no_more_than_those_of_two_stock_runs(scripts, model):
    hasty, again, plain, *nudged = losses(scripts["stock"])[model]
    (shunts,) = losses(scripts["on"])[model]
    bound = max(largest_gap(*pair) for pair in combinations([plain, *nudged], 2))
    assert again == plain and plain[-1] < 0.8 * plain[0]
    assert largest_gap(plain, shunts) <= bound < largest_gap(plain, hasty)


def test_those_losses_came_from_chains_and_from_rules_that_round_otherwise(scripts):
    stock, shunts = losses(scripts["stock"]), losses(scripts["on"])
    assert all(shunts[model][0] != stock[model][1] for model in MODELS)
    calls = scripts["on"].substituted()
    rules = "fuse.map", "fuse.rows", "fuse.foreach", "reduce.batch_norm", "reduce.group_norm"
    assert all(calls[rule] >= 40 for rule in (*rules, "matmul.pad")), calls
