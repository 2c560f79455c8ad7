"""Keeps a job, compiled or not, and times its steps. alternatives.py runs this for each column."""

from functools import lru_cache
from typing import Any

import jobs
import torch
from arms import serve
from training_worker import import_models, step_times


@lru_cache(maxsize=1)
def build(job: str, compiled: bool) -> jobs.Step:
    return jobs.build(getattr(jobs, job), compiled)


def measure(job: str, compiled: bool, steps: int) -> dict[str, Any]:
    step = build(job, compiled)
    loss = step().item()
    times, host_bound = step_times(step, steps)
    torch.cuda.empty_cache()  # the other columns need the memory
    card = torch.cuda.get_device_name()
    return {"times": times, "host_bound": host_bound, "loss": loss, "card": card}


if __name__ == "__main__":
    import_models()
    serve(measure)
