#include "dispatch/cuda/scratch.h"

#include "dispatch/settings.h"
#include "rules/arithmetic.h"
#include "shim/log.h"

#include <stdlib.h>

enum {
    TICKET_BYTES = SCRATCH_TICKETS * sizeof(uint32_t),
    LEAST_SLAB_BYTES = 64 << 10
};

/* Free memory must be this many times a pool's size: the job's own allocations come first. */
enum {
    AMPLE_FACTOR = 8
};

/* Stream handles are reused, but ids are not. Branches of one capture may overlap. */
typedef struct {
    bool captured;
    unsigned long long id; /* of the stream, or of the capture */
    CUstream branch;
} Owner;

/* Tickets, then `bytes` for the plan. */
typedef struct Slab {
    struct Slab *next;
    Owner owner;
    size_t offset, bytes;
    atomic_bool held;
    CUevent last_use; /* only on a stream's large slab, which another owner may inherit */
} Slab;

typedef struct Pool {
    enum {
        POOL_UNTAKEN,
        POOL_TAKEN,
        POOL_REFUSED
    } state;
    CUdeviceptr base;
    size_t used;
    Slab *slabs; /* the last one carved comes first */
} Pool;

typedef struct {
    const CudaQueue *queue;
    Owner owner;
    ScratchSize size;
    size_t bytes;
    Pool *pool;
} Request;

int64_t scratch_limit(ScratchSize size) {
    return scratch_plan_bytes(settings.scratch_bytes, size);
}

static size_t pool_bytes(const Request *request) {
    return (size_t)scratch_pool_bytes(settings.scratch_bytes, request->size);
}

/* Asking a capturing stream for its id would invalidate the capture. */
static bool identify(CUstream stream, Owner *owner) {
    CUstreamCaptureStatus status;
    cuuint64_t capture = 0;
    if (driver.cuStreamGetCaptureInfo(stream, &status, &capture, NULL, NULL, NULL, NULL))
        return false;
    owner->id = capture;
    owner->captured = status != CU_STREAM_CAPTURE_STATUS_NONE;
    owner->branch = owner->captured ? stream : NULL;
    return owner->captured ? status == CU_STREAM_CAPTURE_STATUS_ACTIVE
                           : driver.cuStreamGetId(stream, &owner->id) == CUDA_SUCCESS;
}

static bool is_usable_by(const Slab *slab, const Owner *owner) {
    return slab->owner.captured == owner->captured && slab->owner.id == owner->id &&
           slab->owner.branch == owner->branch && !slab->held;
}

static Slab *find_own(const Request *request) {
    Slab *slab = request->pool->slabs;
    while (slab && !(is_usable_by(slab, &request->owner) && slab->bytes >= request->bytes))
        slab = slab->next;
    return slab;
}

/* A refusal is final: a job that was short of memory once may be so again. */
static void take_pool(const Request *request) {
    size_t bytes = pool_bytes(request);
    size_t free_bytes = 0;
    size_t total_bytes;
    bool taken = !driver.cuMemGetInfo(&free_bytes, &total_bytes) &&
                 free_bytes / AMPLE_FACTOR >= bytes &&
                 !driver.cuMemAlloc(&request->pool->base, bytes);
    request->pool->state = taken ? POOL_TAKEN : POOL_REFUSED;
    log_info("%s %zu MiB of scratch, with %zu MiB free", taken ? "took" : "did not take",
             bytes >> 20, free_bytes >> 20);
}

/* Doubling keeps an owner whose needs grow from carving a slab for each. */
static size_t slab_bytes(const Request *request) {
    size_t bytes = LEAST_SLAB_BYTES;
    while (bytes < request->bytes)
        bytes *= 2;
    return MIN(bytes, (size_t)round_up(scratch_limit(request->size), SCRATCH_ALIGNMENT));
}

static Slab *grow_last(const Request *request) {
    Slab *slab = request->pool->slabs;
    if (!slab || !is_usable_by(slab, &request->owner) ||
        slab->offset + TICKET_BYTES + slab_bytes(request) > pool_bytes(request))
        return NULL;
    slab->bytes = slab_bytes(request);
    request->pool->used = slab->offset + TICKET_BYTES + slab->bytes;
    return slab;
}

static Slab *carve(const Request *request) {
    Pool *pool = request->pool;
    size_t end = pool->used + TICKET_BYTES + slab_bytes(request);
    Slab *slab = end <= pool_bytes(request) ? malloc(sizeof *slab) : NULL;
    if (!slab)
        return NULL;
    *slab = (Slab){pool->slabs, request->owner, pool->used, slab_bytes(request), false, NULL};
    if (driver.cuMemsetD32Async(pool->base + slab->offset, 0, SCRATCH_TICKETS,
                                request->queue->stream)) {
        free(slab);
        return NULL;
    }
    if (request->size == SCRATCH_LARGE && !request->owner.captured &&
        driver.cuEventCreate(&slab->last_use, CU_EVENT_DISABLE_TIMING))
        slab->last_use = NULL;
    pool->used = end;
    return pool->slabs = slab;
}

/* Takes over the slab of a stream that has finished with it. Nothing waits. */
static Slab *inherit(const Request *request) {
    for (Slab *slab = request->pool->slabs; slab; slab = slab->next) {
        if (slab->held || slab->owner.captured || !slab->last_use || slab->bytes < request->bytes ||
            driver.cuEventQuery(slab->last_use))
            continue;
        slab->owner = request->owner;
        return slab;
    }
    return NULL;
}

static Decline provide(const Request *request, Slab **slab) {
    if (request->pool->state == POOL_UNTAKEN)
        take_pool(request);
    if (request->pool->state == POOL_REFUSED)
        return DECLINE_NO_MEMORY;
    if ((*slab = grow_last(request)) || (*slab = carve(request)) || (*slab = inherit(request)))
        return DECLINE_NONE;
    return DECLINE_SCRATCH_FULL;
}

/* In relaxed mode this thread's calls cannot break another thread's global capture. */
static Decline provide_relaxed(const Request *request, Slab **slab) {
    if (request->pool->state == POOL_UNTAKEN && request->owner.captured)
        return DECLINE_CAPTURING;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (driver.cuThreadExchangeStreamCaptureMode(&mode))
        return DECLINE_DRIVER_ERROR;
    Decline decline = provide(request, slab);
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    return decline;
}

static Decline hold_slab(Request *request, Scratch *scratch) {
    CudaContext *context = request->queue->context;
    if (!context->scratch && !(context->scratch = calloc(SCRATCH_SIZE_COUNT, sizeof(Pool))))
        return DECLINE_NO_MEMORY;
    request->pool = &context->scratch[request->size];
    Slab *slab = find_own(request);
    Decline decline = slab ? DECLINE_NONE : provide_relaxed(request, &slab);
    if (decline)
        return decline;
    slab->held = true;
    CUdeviceptr start = request->pool->base + slab->offset;
    *scratch = (Scratch){start + TICKET_BYTES, start, slab, *request->queue};
    return DECLINE_NONE;
}

Decline scratch_acquire(const CudaQueue *queue, size_t bytes, Scratch *scratch) {
    if (bytes > (size_t)scratch_limit(SCRATCH_LARGE))
        return DECLINE_SCRATCH_CAP;
    Request request = {.queue = queue, .bytes = bytes};
    request.size = bytes > (size_t)scratch_limit(SCRATCH_SMALL) ? SCRATCH_LARGE : SCRATCH_SMALL;
    if (!identify(queue->stream, &request.owner))
        return DECLINE_DRIVER_ERROR;
    pthread_mutex_lock(&queue->context->lock);
    Decline decline = hold_slab(&request, scratch);
    pthread_mutex_unlock(&queue->context->lock);
    return decline;
}

void scratch_release(const Scratch *scratch) {
    Slab *slab = scratch->slab;
    if (slab->last_use && !slab->owner.captured &&
        driver.cuEventRecord(slab->last_use, scratch->queue.stream))
        slab->last_use = NULL; /* with no way to tell that it is idle, the stream keeps it */
    slab->held = false;
}
