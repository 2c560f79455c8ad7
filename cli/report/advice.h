/* One-line changes to a job's source that would do better than a substitution. */
#pragma once

#include "shim/json.h"

/* Takes a summary's lists of ops, and gives an array of {"advice", "op"}. */
json_object *advice_find(json_object *chosen, json_object *declined);
