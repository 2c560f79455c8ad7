"""The losses of the nine jobs, beside stock's."""

import pytest
import training
from arms import Worker
from conftest import substituted

pytestmark = pytest.mark.alone


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    """By mode: stock's worker, Shunt's, and its records. All four import the models at once."""

    def pair(mode, **variables):
        folder = tmp_path_factory.mktemp("records")
        shunt = Worker(training.WORKER, mode, SHUNT_DIR=str(folder), **variables)
        return Worker(training.WORKER, "stock", **variables), shunt, folder

    return {"exact": pair("exact", CUBLAS_WORKSPACE_CONFIG=":4096:8"), "on": pair("on")}


def test_deterministic_losses_equal_stock_in_exact_mode(workers):
    stock, shunt, folder = workers["exact"]
    for job in training.JOBS:
        expected = stock.ask(job=job, steps=0, deterministic=True)["losses"]
        assert len(set(expected)) > 1
        assert shunt.ask(job=job, steps=0, deterministic=True)["losses"] == expected, job
    stock.close()
    shunt.close()
    calls = substituted(folder)
    assert min(calls[f"permute.{rule}"] for rule in ("rows", "gather", "trans")) > 0
    assert calls["fuse.map"] and calls["fuse.rows"], calls


def test_a_job_whose_substitutes_all_keep_the_vendors_order_repeats_stock(workers):
    stock, shunt, folder = workers["on"]
    expected, losses = (
        arm.ask(job="swin", steps=0, warm_up=12)["losses"] for arm in (stock, shunt)
    )
    stock.close()
    shunt.close()
    assert len(set(expected)) == 12 and losses == expected
    calls = substituted(folder)
    assert all(calls[f"reduce.{rule}"] for rule in ("tma", "direct", "norm")), calls
    assert calls["matmul.tile"], calls
