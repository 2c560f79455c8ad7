/* Estimates how much time a plan saves, from the size of the op alone. Reports rank ops by this
 * estimate, and no decision depends on it. */
#pragma once

#include "rules/op/op.h"
#include "rules/plan/plan.h"

typedef struct {
    /* This is the device time that each call saves, less the host's time for any extra launches. */
    uint64_t call_ns;
    uint64_t planning_ns; /* The host spends this once, on the op's first call. */
    uint64_t launches,
        bytes; /* Each call of a chain saves so many launches, and so much traffic. */
    /* The plan itself takes this long, and this share of the time that the vendor's kernel takes.
     */
    uint64_t own_ns;
    float own_share;
} Gain;

Gain estimate_gain(const Op *op, const Plan *plan);

/* Returns what so many calls saved in all. It is 0 until they have made up for the planning. */
uint64_t estimate_total_ns(const Gain *gain, uint64_t calls);
