/* Device memory that a plan borrows while it queues its work. Each stream and each capture has
 * slabs of its own, so work that may overlap never shares any. */
#pragma once

#include "dispatch/cuda/context.h"
#include "rules/scratch_share.h"

#include <stddef.h>

enum {
    SCRATCH_ALIGNMENT = 256,
    SCRATCH_TICKETS = 4096
};

typedef struct {
    CUdeviceptr base;    /* the contents are undefined */
    CUdeviceptr tickets; /* SCRATCH_TICKETS uint32: zero at the start, and to be left zero */
    struct Slab *slab;
    CudaQueue queue;
} Scratch;

/* The most that a plan may ask for. It depends on SHUNT_SCRATCH alone, so it may go in an op. */
int64_t scratch_limit(ScratchSize size);

/* Call it before the first write. A thread may hold several at once. Memory is never allocated
 * during a capture, so a capture is declined unless an uncaptured call came first. */
Decline scratch_acquire(const CudaQueue *queue, size_t bytes, Scratch *scratch);

/* Call it once the last work that uses the scratch is queued. */
void scratch_release(const Scratch *scratch);
