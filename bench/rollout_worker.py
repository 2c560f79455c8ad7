"""The GPU processes of rollout.py: a plain job for `shunt ab`, or a worker that times steps."""

import sys
from functools import cache
from importlib import import_module
from statistics import mean

import jobs
from arms import serve
from training_worker import WARM_UP_STEPS, step_times

AB_STEPS = 256


@cache
def warmed_up(job: str) -> jobs.Step:
    step = jobs.build(getattr(jobs, job))
    step_times(step, WARM_UP_STEPS)
    return step


def mean_step_ms(job: str, steps: int) -> float:
    """A mean, since a median would hide the few steps that hold a check."""
    return mean(step_times(warmed_up(job), steps)[0])


if __name__ == "__main__":
    if sys.argv[1] == "--serve":
        import_module("timm")
        serve(mean_step_ms)
    else:
        train = jobs.build(getattr(jobs, sys.argv[1]))
        input()
        step_times(train, AB_STEPS)
