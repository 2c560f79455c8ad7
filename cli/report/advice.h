/* One-line changes to a job's source that would do better than a substitution. */
#pragma once

#include "cli/report/outlook.h"

/* Takes a summary's lists of ops, and gives an array of {"advice", "op"}. */
json_object *advice_find(json_object *chosen, json_object *declined);

/* Adds what the job's profile suggests, with the time that each change could save in a step. */
void advice_from_profile(json_object *advice, const json_object *job, const Outlook *outlook);
