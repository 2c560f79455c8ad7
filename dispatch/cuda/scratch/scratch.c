#include "dispatch/cuda/scratch/scratch.h"

#include "dispatch/cuda/captures.h"
#include "dispatch/cuda/scratch/graphs.h"
#include "dispatch/cuda/scratch/pool.h"
#include "dispatch/settings/settings.h"

typedef struct {
    SlabPool *pool;
    struct SlabGroup *group;
    CUstream stream;
    unsigned long long id;   /* This identifies the stream, unless it is capturing. */
    struct Capture *capture; /* This is NULL unless the stream is capturing. */
} Request;

static Slab *slab_at(const Request *request, unsigned position) {
    return &request->pool->slab[request->group->first + position % (unsigned)request->group->count];
}

static bool was_used_last_by(const Request *request, const Slab *slab) {
    if (!request->capture)
        return slab->last_stream == request->id;
    return capture_use(request->capture, request->pool, slab)->branch ==
           capture_branch(request->stream);
}

/* Returns the slab that this stream used last, which it can use again without waiting, or NULL. */
static Slab *find_own(const Request *request) {
    for (int i = 0; i < request->group->count; i++) {
        Slab *slab = slab_at(request, i);
        if (slab->place == SLAB_ON_DEVICE && was_used_last_by(request, slab))
            return slab;
    }
    return NULL;
}

static Slab *find_idle(const Request *request) {
    for (int i = 0; i < request->group->count; i++) {
        Slab *slab = slab_at(request, i);
        if (slab->place == SLAB_ON_DEVICE && slab_is_idle(slab))
            return slab;
    }
    return NULL;
}

static bool lock_on_device(Slab *slab) {
    slab_lock(slab);
    if (slab_take(slab))
        return true;
    slab_unlock(slab);
    return false;
}

/* Takes an idle slab if there is one. Otherwise the slabs go in turn, as they always do to graphs,
 * which may run at any time. The choice affects only which stream waits for which. */
static Slab *lock_another(const Request *request) {
    Slab *idle = request->capture ? NULL : find_idle(request);
    if (idle && lock_on_device(idle))
        return idle;
    unsigned turn = request->group->turn++;
    for (int i = 0; i < request->group->count; i++)
        if (lock_on_device(slab_at(request, turn + i)))
            return slab_at(request, turn + i);
    return NULL;
}

static Slab *lock_slab(const Request *request) {
    Slab *slab = find_own(request);
    if (slab) {
        slab_lock(slab);
        if (slab->place == SLAB_ON_DEVICE)
            return slab;
        slab_unlock(slab);
    }
    CUstreamCaptureMode mode;
    if (!driver_relax_capture(&mode))
        return NULL;
    slab = lock_another(request);
    driver_restore_capture(mode);
    return slab;
}

static bool begin_use(const Request *request, Slab *slab) {
    if (!slab_begin_use(slab, request->stream, request->id))
        return false;
    if (!slab->has_tickets)
        slab->has_tickets =
            !driver.cuMemsetD32Async(slab->address, 0, SCRATCH_TICKETS, request->stream);
    /* The stream is now the slab's last user, so it records the event even if the use fails. */
    if (!slab->has_tickets)
        slab_end_use(slab, request->stream);
    return slab->has_tickets;
}

/* Asking a capturing stream for its id would invalidate the capture. */
static Decline identify(Request *request) {
    if (!driver_is_capturing(request->stream))
        return slab_user_id(request->stream, &request->id) ? DECLINE_NONE : DECLINE_DRIVER_ERROR;
    /* If no hook saw the capture begin, none would see its graph's launches and put them in
     * order. */
    uint64_t capture = capture_id(request->stream);
    if (!capture || !graphs_open_captures)
        return DECLINE_CAPTURING;
    request->capture = capture_find(request->pool, capture);
    return request->capture ? DECLINE_NONE : DECLINE_NO_MEMORY;
}

static Decline acquire(const CudaQueue *queue, SlabKind kind, Scratch *scratch) {
    SlabPool *pool = slab_pool_of(queue->context);
    if (!pool)
        return DECLINE_NO_MEMORY;
    Request request = {pool, &pool->group[kind], queue->stream};
    Decline decline = identify(&request);
    if (decline)
        return decline;
    Slab *slab = lock_slab(&request);
    if (!slab)
        return DECLINE_NO_MEMORY;
    CapturedUse *captured = request.capture ? capture_use(request.capture, pool, slab) : NULL;
    if (captured ? !capture_begin_use(captured, slab, queue->stream) : !begin_use(&request, slab)) {
        slab_unlock(slab);
        return DECLINE_DRIVER_ERROR;
    }
    *scratch = (Scratch){slab->address + TICKET_BYTES, slab->address, slab, captured, *queue};
    return DECLINE_NONE;
}

int64_t scratch_limit(ScratchSize size) {
    return scratch_plan_bytes(settings.scratch_bytes, size);
}

Decline scratch_acquire(const CudaQueue *queue, size_t bytes, Scratch *scratch) {
    if (bytes > (size_t)scratch_limit(SCRATCH_LARGE))
        return DECLINE_SCRATCH_CAP;
    bool is_small = bytes <= (size_t)scratch_limit(SCRATCH_SMALL);
    return acquire(queue, is_small ? SLAB_SMALL : SLAB_LARGE, scratch);
}

Decline scratch_acquire_for_check(const CudaQueue *queue, size_t bytes, Scratch *scratch) {
    if (bytes > (size_t)scratch_limit(SCRATCH_SMALL))
        return DECLINE_SCRATCH_CAP;
    return acquire(queue, SLAB_FOR_CHECKS, scratch);
}

void scratch_release(const Scratch *scratch) {
    if (scratch->captured)
        capture_end_use(scratch->captured, scratch->queue.stream);
    else
        slab_end_use(scratch->slab, scratch->queue.stream);
    slab_unlock(scratch->slab);
}
