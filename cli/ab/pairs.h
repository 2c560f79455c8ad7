/* The measurements of an A/B test: neighbouring windows or runs, one in each arm. */
#pragma once

#include "cli/job.h"
#include "dispatch/settings/ab_schedule.h"

#include <stddef.h>

enum {
    LEAST_PAIRS = 3,
    MAX_PAIRS = AB_MAX_STEPS / 2
};

/* This is what the records of one run say, apart from times. */
typedef struct {
    bool intercepted;
    int64_t steps;     /* This counts all the steps that were found, timed or not. */
    int64_t processes; /* This counts the processes whose steps were timed. */
    bool replays_graphs;
    int64_t unlike_graph_ops; /* These captured ops would have run differently in the other arm. */
} RunFacts;

typedef struct {
    size_t count;
    double ns[2][MAX_PAIRS];    /* Each arm has the times of its steps, or of its whole runs. */
    double bytes[2][MAX_PAIRS]; /* This is the work of those steps, or 0 if it is not known. */
    size_t dropped;             /* These pairs were left out for a step that held other work. */
    int64_t least_window;       /* This is the shortest window that counted, in steps. */
} Pairs;

AbSchedule pairs_default_schedule(int64_t warmup);

/* These read the records of the job's latest run. The first is for a run that alternated. */
void pairs_from_records(const Job *job, const AbSchedule *schedule, int64_t warmup, RunFacts *facts,
                        Pairs *pairs);

/* Returns the mean step time of a run that stayed in one arm, or 0 if too few steps were timed. */
double pairs_step_ns_of_run(const Job *job, int64_t warmup, RunFacts *facts);

/* Returns the number of steps that a job must take to give LEAST_PAIRS. */
int64_t pairs_steps_needed(int64_t window, int64_t warmup);
