"""The GPU processes of rollout.py: a plain job for `shunt ab`, or a worker that times steps."""

import random
import sys
from functools import lru_cache
from itertools import count
from statistics import mean

import jobs
import training_worker
from arms import serve
from training_worker import WARM_UP_STEPS, step_times


@lru_cache(maxsize=1)
def warmed_up(job: str) -> jobs.Training:
    training = training_worker.build(job)
    for number in range(WARM_UP_STEPS):
        training.step(number)
    return training


def mean_step_ms(training: jobs.Training, first: int, steps: int) -> float:
    """A mean, since a median would hide the few steps that hold a check."""
    numbers = count(first)
    return mean(step_times(lambda: training.step(next(numbers)), steps)[0])


if __name__ == "__main__":
    training_worker.import_models()
    if sys.argv[1] == "--serve":
        serve(lambda job, first, steps: mean_step_ms(warmed_up(job), first, steps))
    else:
        input()
        # Each run has batches of its own, where a job's batches differ.
        mean_step_ms(training_worker.build(sys.argv[1]), random.randrange(10**6), int(sys.argv[2]))
