/* Shows where the time of each job's step goes. */
#pragma once

#include "shim/json.h"

/* Adds what follows from the record's profile to its job's row.
 * A report can hold very many jobs, so the profile itself is kept as text. */
void profiles_describe(json_object *job, const json_object *record);

/* Call this for the jobs that are shown. It unpacks their profiles, returns a row for each, and
 * adds what they suggest to `advice`. */
json_object *profiles_finish(json_object *jobs, json_object *advice);
