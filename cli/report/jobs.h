/* Gathering records into jobs. */
#pragma once

#include "shim/json.h"

typedef struct MergedJob MergedJob;

/* Start with a zeroed Jobs. */
typedef struct {
    MergedJob *table;
} Jobs;

/* Returns the job's id, or the record's folder when it has none. The caller frees it. */
char *jobs_name(const json_object *record, const char *path);

void jobs_add(Jobs *jobs, const char *name, const json_object *record);

/* Empties `jobs` into an array, the most GPU-hours first. */
json_object *jobs_finish(Jobs *jobs);
