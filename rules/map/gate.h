/* What a hook asks about a map or a concatenation before any plan is looked up. Most launches of a
 * job are small and end here. */
#pragma once

#include "rules/decline.h"
#include "rules/op/op.h"

/* Declines a map that is too small to gain, given an upper bound of the bytes that it moves. */
static inline Decline map_gate(const Device *device, int64_t most_bytes) {
    return most_bytes < device->min_bytes ? DECLINE_TOO_SMALL : DECLINE_NONE;
}

/* Holding a launch for a chain costs some 3 us. If no core is spare, the job's own thread pays
 * that, so the kernel must be long enough that the GPU, and not that thread, sets the job's pace.
 * Such a kernel moves HELD_SCALE times the least bytes, and each of its threads about a vector. */
static inline bool map_repays_holding(const Device *device, int64_t vectors) {
    enum {
        HELD_SCALE = 16
    };
    return vectors >= device->min_bytes / MAP_VECTOR_BYTES * HELD_SCALE;
}

/* Each piece takes a launch of its own, so on average they must be large and write whole sectors.
 * Size is counted in elements, because the vendor's time goes into each element's index. A
 * concatenation that passes is substituted if a map rule has a plan for every piece. */
Decline concat_gate(const Device *device, const ConcatOp *concat);
