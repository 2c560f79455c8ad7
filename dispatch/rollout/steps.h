/* Finding training steps in the call stream. A step ends at the first optimiser call after a
 * backward pass. No forward pass is waiting for its recompute there, and every rank gets there once
 * a step, so it is where the policy may change. */
#pragma once

#include "dispatch/ledger.h"
#include "shim/json.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    STEP_ROLE_NONE,
    STEP_ROLE_BACKWARD,
    STEP_ROLE_OPTIMIZER
} StepRole;

/* This is true if hooks must look for steps even while the mode is off, since it may come back
 * on. */
extern atomic_bool steps_watched_while_off;
extern atomic_bool steps_after_backward;

/* Returns true if this call would end a step. The hook then calls steps_end, unless the call is
 * only being captured. The flag is read before it is set, so that its cache line is written once a
 * step and not at every launch. */
static inline bool steps_notice(StepRole role) {
    if (role == STEP_ROLE_NONE)
        return false;
    bool after_backward = atomic_load_explicit(&steps_after_backward, memory_order_relaxed);
    if (role == STEP_ROLE_BACKWARD && !after_backward)
        atomic_store_explicit(&steps_after_backward, true, memory_order_relaxed);
    return role == STEP_ROLE_OPTIMIZER && after_backward;
}

/* What the framework allocates measures a step's work: it grows with the batch and its length, and
 * is the same in every mode. */
typedef struct {
    _Alignas(64) Counter bytes, allocations;
    _Atomic int64_t held_bytes; /* This much was allocated and not yet freed. */
} StepWork;

extern StepWork steps_work_so_far;

/* Threads on different GPUs can lose a count here, which costs less than a locked instruction. */
static inline void steps_note_allocation(int64_t bytes, int64_t held_bytes) {
    counter_add(&steps_work_so_far.bytes, (uint64_t)bytes);
    counter_add(&steps_work_so_far.allocations, 1);
    atomic_store_explicit(&steps_work_so_far.held_bytes, held_bytes, memory_order_relaxed);
}

/* Lets a waiting override take effect. Returns the number of the step that begins, counted from 0,
 * or returns 0 if another thread has just ended this step. */
int64_t steps_end(void);

/* Keeps the step in hand out of the typical times, because Shunt is measuring it. */
void steps_disturb(void);

/* Returns what the framework allocated in the step that has just ended. */
int64_t steps_last_bytes(void);

/* Returns what the framework allocates in a step of middling size, or 0 if that is not known. */
int64_t steps_usual_bytes(void);

void steps_add_to_record(json_object *record);

/* Returns the median time of the latest steps on the host's clock, or 0 if none was timed. */
int64_t steps_typical_ns(void);

/* Does the same for a step that allocates this much. */
int64_t steps_typical_ns_at(int64_t step_bytes);

/* Returns false if the job has taken no steps, or has stopped taking them, as in an evaluation. */
bool steps_end_is_expected(void);
