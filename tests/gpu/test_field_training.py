"""The losses of the field jobs, beside stock's."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import training
from arms import Worker
from conftest import substituted
from suites import FIELD

pytestmark = pytest.mark.alone
DETERMINISTIC = {"CUBLAS_WORKSPACE_CONFIG": ":4096:8", "NCCL_SOCKET_IFNAME": "lo"}
# These need much memory, or must find the kernels that stock's compiler chose in its cache.
ONE_AFTER_THE_OTHER = {"sft", "fsdp", "moe", "compiled_gpt"}


@pytest.fixture(scope="module")
def worker_of(tmp_path_factory):
    """A job that ends its worker fails alone, since the next one gets a new worker."""
    records, workers = tmp_path_factory.mktemp("records"), {}

    def living(arm):
        if arm not in workers or workers[arm].process.poll() is not None:
            workers[arm] = Worker(training.WORKER, arm, SHUNT_DIR=str(records), **DETERMINISTIC)
        return workers[arm]

    yield living
    for worker in workers.values():
        worker.close()
    calls = substituted(records)
    assert calls["launch.queue"] > 1000
    assert all(calls[f"fuse.{rule}"] for rule in ("map", "foreach", "rows")), calls


@pytest.mark.parametrize("job", FIELD)
def test_deterministic_losses_equal_stock_in_exact_mode(worker_of, job):
    def losses(worker):
        return worker.ask(job=job, steps=0, deterministic=True, warm_up=4)["losses"]

    with ThreadPoolExecutor(1 if job in ONE_AFTER_THE_OTHER else 2) as pool:
        stock, shunt = pool.map(losses, [worker_of("stock"), worker_of("exact")])
    assert len(set(stock)) > 1
    assert shunt == stock
