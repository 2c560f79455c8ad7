"""With deterministic algorithms on, the nine jobs' losses are stock's in exact mode."""

import training
from arms import Worker
from conftest import substituted

DETERMINISTIC = {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}


def test_losses_equal_stock(tmp_path):
    stock = Worker(training.WORKER, "stock", **DETERMINISTIC)
    shunt = Worker(training.WORKER, "exact", SHUNT_DIR=str(tmp_path), **DETERMINISTIC)
    for job in training.JOBS:
        expected = stock.ask(job=job, steps=0, deterministic=True)["losses"]
        assert len(set(expected)) > 1
        assert shunt.ask(job=job, steps=0, deterministic=True)["losses"] == expected, job
    stock.close()
    shunt.close()
    calls = substituted(tmp_path)
    assert min(calls[f"permute.{rule}"] for rule in ("rows", "gather", "trans")) > 0
