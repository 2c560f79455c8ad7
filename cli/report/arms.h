/* The totals of the canary's jobs, and of the jobs that only observed. */
#pragma once

#include "shim/json.h"

bool arms_has(const json_object *job, const char *arm);

/* Returns the totals of each arm that has jobs. */
json_object *arms_totals(json_object *jobs);
