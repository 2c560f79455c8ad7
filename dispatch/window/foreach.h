/* Holds back a stream's foreach launches, so that each tensor can take one pass through them all.
 * An optimiser applies each op to every tensor before it starts the next op, so the launches that
 * touch one tensor lie hundreds apart. */
#pragma once

#include "dispatch/cuda/context.h"
#include "dispatch/window/blocks.h"
#include "dispatch/window/held.h"
#include "rules/op/foreach_step.h"

enum {
    FOREACH_MAX_LAUNCHES = 1 << 13,
    FOREACH_MAX_LAUNCH_BYTES = 1 << 25 /* The copies of the held launches take this in all. */
};

typedef struct HeldLists HeldLists;

/* Returns NULL without memory. Only the pages that a job's lists need are ever touched. */
HeldLists *foreach_create(void);
void foreach_destroy(HeldLists *lists);

bool foreach_holds(const HeldLists *lists);

/* Implements window_patience_ns. */
int64_t foreach_patience_ns(const HeldLists *lists, int64_t quiet_ns);

/* Adds a launch, and gives `bytes` of room in which the caller must put its copy. Otherwise it
 * returns what keeps the launch out, in words for the report, and what is held must be flushed
 * before anything else is added. */
const char *foreach_hold(HeldLists *lists, const CudaQueue *queue, const BlockCursor *cursor,
                         const ForeachStep *step, size_t bytes, Held **room);

/* Issues all that is held. It stops at a launch that fails, and returns its error. */
CUresult foreach_flush(HeldLists *lists, const BlockCursor *cursor);
