/* Looks up an op's cached plan, and has the vendor's backend run it. */
#pragma once

#include "dispatch/policy.h"
#include "dispatch/process/process.h"
#include "rules/rules.h"

/* Every hook asks this first, and forwards at once if the mode is off. The first call in a process
 * starts Shunt. */
static inline Policy dispatch_policy(void) {
    Policy policy = policy_in_force();
    return __builtin_expect(policy.mode == MODE_NOT_STARTED, 0) ? process_start() : policy;
}

static inline bool dispatch_is_off(void) {
    Policy policy = dispatch_policy();
    return policy.mode == MODE_OFF;
}

typedef struct Backend Backend;

/* Describes a plan that is about to run and may be checked. */
typedef struct {
    const Backend *backend;
    void *call;
    const Op *op;
    const Plan *plan;
    /* The plan has had this many checks. A partial check uses the number to choose other elements
     * each time. */
    uint64_t checks;
} Substitute;

typedef struct {
    Decline failure; /* This is set if the plan failed. */
    bool done;      /* The work is queued despite the failure, because the vendor's call has run. */
    bool postponed; /* There was no check, but the plan's next call may get one. */
} Checked;

struct Backend {
    /* Queues the plan. Anything but DECLINE_NONE promises that the caller's memory is untouched. */
    Decline (*run)(void *call, const Op *op, const Plan *plan);
    /* Runs the plan beside the vendor's call, and sends a verdict to dispatch/check/shadow.h. A
     * backend may leave this NULL. */
    Checked (*check)(const Substitute *substitute);
};

static inline Decline substitute_run(const Substitute *substitute) {
    return substitute->backend->run(substitute->call, substitute->op, substitute->plan);
}

/* Plans, runs and counts a call, and sets op->policy. `call` holds the backend's own addresses,
 * scalars and stream. Returns true if the call's work is queued; otherwise the hook forwards the
 * original arguments. */
bool dispatch_call(Op *op, const Backend *backend, void *call);

/* These are the two halves of dispatch_call, for a caller that runs the plan itself. The first
 * returns NULL, having counted the call, if it is to be forwarded. The plan stays valid until the
 * thread's next op. */
const Plan *dispatch_plan(Op *op);
void dispatch_count(const Op *op, Decline failure);

/* Counts a call of the vendor's function `name` that did not become an op. */
void dispatch_count_forwarded(const char *name, Decline reason);

/* Returns the plan if it may fire, or else NULL. It counts nothing. */
const Plan *dispatch_find_plan(Op *op);

/* Returns true if the op is forwarded, or has a plan with the vendor's bits. It counts nothing. */
bool dispatch_keeps_bits(Op *op);
