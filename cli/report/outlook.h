/* Works out from a record's profile what holds its job up, and what Shunt does to its step. */
#pragma once

#include "shim/json.h"

/* These times are in nanoseconds for one step. "Before" is without Shunt. One of the two was
 * measured, and the other follows from a model. */
typedef struct {
    bool is_observed;
    double step, busy, collectives;
    double before, after;
    double busy_after;
} Outlook;

/* Returns false if the record has no profile. */
bool outlook_of(const json_object *record, Outlook *outlook);

/* Returns "its host", "its collectives" or "its kernels". */
const char *outlook_waits_for(const Outlook *outlook);

bool outlook_is_host_bound(const Outlook *outlook);
