/* A barrier waits until everything that was queued before it, in every context, has been issued. */
#pragma once

#include "dispatch/cuda/driver.h"

/* Says which of another thread's queued calls a call could depend on.
 *
 * That matters only if a queue has backed up, because the driver's own queue is full. The GPU may
 * then be waiting for this very call, as a collective waits for NCCL's proxy thread. So a call goes
 * ahead of what it cannot depend on. A thread never goes ahead of its own calls. */
typedef enum {
    REACH_ANYWHERE,
    REACH_CONTEXT, /* The call concerns the current context alone. */
    REACH_STREAM,  /* It concerns one stream. */
    REACH_NOTHING  /* It makes something new, or waits for an event. */
} Reach;

void queue_barrier(Reach reach, CUstream stream);

/* While this is set, the thread's driver calls are neither queued nor barriers. It is set while a
 * thread issues entries, and between the two functions below. */
extern _Thread_local bool queue_is_bypassed;

/* These enclose work that calls the driver directly, or holds a lock that the launcher may need.
 * The first is a barrier, and returns what the second takes. */
static inline bool queue_begin_bypass(CUstream stream) {
    bool was_bypassed = queue_is_bypassed;
    queue_barrier(REACH_STREAM, stream);
    queue_is_bypassed = true;
    return was_bypassed;
}

static inline void queue_end_bypass(bool was_bypassed) {
    queue_is_bypassed = was_bypassed;
}
