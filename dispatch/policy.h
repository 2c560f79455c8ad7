/* The policy that is in force: the mode, and the rules that are switched on or off.
 * rollout/policy_layers works it out, and every layer may read it. */
#pragma once

#include "rules/policy.h"

#include <stdatomic.h>

enum {
    MODE_NOT_STARTED = MODE_COUNT
};

extern _Atomic Policy policy_word;
extern _Thread_local Policy policy_pinned;

/* Its mode is MODE_NOT_STARTED until Shunt has started in this process. Reading it starts nothing,
 * so a hook calls dispatch_policy instead. */
static inline Policy policy_in_force(void) {
    return policy_pinned.mode == MODE_NOT_STARTED
               ? atomic_load_explicit(&policy_word, memory_order_acquire)
               : policy_pinned;
}

/* Between these two, the given policy is in force on the calling thread. A queued call thus runs
 * under the policy of the moment when the job made it. */
static inline void policy_pin(Policy policy) {
    policy_pinned = policy;
}

static inline void policy_unpin(void) {
    policy_pinned = (Policy){.mode = MODE_NOT_STARTED};
}

void policy_put_in_force(Policy policy);
