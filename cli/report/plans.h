/* Finding the ranks of a job that gave an op another plan than the rest did. */
#pragma once

#include "cli/report/group.h"

typedef struct PlannedOp PlannedOp;

/* Start with a zeroed Plans. It takes a second reading as a Group does. */
typedef struct {
    PlannedOp *ops;
    ReadingStage reading;
    Sieve sieve;
    size_t differing; /* After a second reading, so many ops had different plans in all. */
} Plans;

void plans_add(Plans *plans, const char *job, const json_object *record);

/* Returns true if every record must be added again. */
bool plans_need_second_reading(Plans *plans);

/* Empties `plans` into an array with a row for each plan that a minority chose. */
json_object *plans_finish(Plans *plans, size_t *omitted);
