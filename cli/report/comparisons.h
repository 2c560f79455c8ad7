/* Compares the step times of the canary's jobs with those of jobs that only observed. */
#pragma once

#include "shim/json.h"

/* Returns a row for each piece of work that ran in both arms. Each of the canary's jobs that is in
 * none is added to `uncompared`, with the reason. */
json_object *comparisons_make(json_object *jobs, json_object *uncompared);
