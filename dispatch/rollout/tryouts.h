/* Times each part of what keeps the vendor's bits against stock, in pairs of neighbouring steps. A
 * part that loses is set aside, and on hardware that was never measured one that wins is switched
 * on. The schedule depends on the step's number alone, so that all ranks time the same part
 * together. */
#pragma once

#include "shim/json.h"

#include <stdatomic.h>

enum {
    TRYOUT_STAMPS = 512
};

/* Step s began on the device at the time in place s modulo TRYOUT_STAMPS. This fills a whole page,
 * so that a backend can let the device write to it. */
extern _Atomic int64_t tryouts_stamps_ns[TRYOUT_STAMPS];

bool tryouts_apply(void);

/* Sets the policy for the step that begins. Returns true if its start is to be stamped. One thread
 * calls this at a time. */
bool tryouts_begin_step(int64_t step, bool is_measured_hardware);

void tryouts_add_to_record(json_object *record);
