/* The measurements of an A/B test: neighbouring windows or runs, one in each arm. */
#pragma once

#include "cli/job.h"
#include "dispatch/ab.h"

enum {
    LEAST_PAIRS = 3,
    MAX_PAIRS = AB_MAX_STEPS / 2
};

typedef struct {
    size_t count;
    double ns[2][MAX_PAIRS]; /* by arm: the time of a step, or of a whole run */
    size_t dropped;          /* pairs with a step that held other work, such as an evaluation */
    int64_t least_window;    /* in steps, among the pairs */
    int64_t steps;           /* found in the job, timed or not */
    int64_t processes;       /* whose steps were timed */
    bool intercepted;
} Pairs;

AbSchedule pairs_default_schedule(int64_t warmup);

void pairs_from_records(const Job *job, const AbSchedule *schedule, int64_t warmup, Pairs *pairs);

/* How many steps a job must take to give LEAST_PAIRS. */
int64_t pairs_steps_needed(int64_t window, int64_t warmup);
