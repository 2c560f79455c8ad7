/* From an op to a cached plan, and on to the vendor's backend. */
#pragma once

#include "dispatch/process.h"
#include "rules/rules.h"

typedef struct {
    /* Queues the plan. Anything but DECLINE_NONE promises that the caller's memory is untouched. */
    Decline (*run)(void *call, const Op *op, const Plan *plan);
} Backend;

/* `call` is the backend's own: addresses, scalars, stream. Sets op->policy. Returns true if a plan
 * ran; otherwise the hook forwards the original arguments. */
bool dispatch_call(Op *op, const Backend *backend, void *call);
