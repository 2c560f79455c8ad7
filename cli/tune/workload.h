/* Collects the matmuls in a run's records that a plan file can speed up. */
#pragma once

#include "rules/op/matmul.h"

typedef struct {
    MatmulOp matmul;
    char *line;
    int64_t calls;
    double calls_per_step; /* This is 0 if no record has steps. */
    double cost;           /* This is the number of calls times an estimate of each one's time. */
} RecordedMatmul;

typedef struct {
    RecordedMatmul *matmuls; /* The most expensive comes first. */
    int count;
    int records;
    double step_ms; /* This is the mean over the records that have steps, or 0. */
} Workload;

/* Names the files that it cannot read on standard error. */
void workload_read(char *const *paths, int path_count, Workload *workload);
