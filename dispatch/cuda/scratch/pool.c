#include "dispatch/cuda/scratch/pool.h"

#include "dispatch/settings/settings.h"
#include "rules/device/scratch_share.h"
#include "rules/tensor/arithmetic.h"

#include <errno.h>
#include <stdlib.h>

SlabPool *_Atomic slab_pools;

static _Thread_local int slabs_locked;

void slab_lock(Slab *slab) {
    pthread_mutex_lock(&slab->lock);
    slabs_locked++;
}

void slab_unlock(Slab *slab) {
    slabs_locked--;
    pthread_mutex_unlock(&slab->lock);
}

/* Each kind has at least one slab, even where whole pages make that more than its share. */
static void add_slabs(SlabPool *pool, SlabKind kind, int64_t count, Slab model) {
    int kinds_to_come = SLAB_KIND_COUNT - 1 - (int)kind;
    struct SlabGroup *group = &pool->group[kind];
    group->first = pool->count;
    group->count = (int)MIN(MAX(count, 1), POOL_MAX_SLABS - pool->count - kinds_to_come);
    for (int i = 0; i < group->count; i++)
        pool->slab[pool->count++] = model;
}

static void divide(SlabPool *pool, CUdevice device, int64_t page_bytes) {
    int64_t cap = settings.scratch_bytes;
    int64_t small = round_up(TICKET_BYTES + scratch_plan_bytes(cap, SCRATCH_SMALL), page_bytes);
    int64_t large = round_up(TICKET_BYTES + scratch_plan_bytes(cap, SCRATCH_LARGE), page_bytes);
    Slab model = {PTHREAD_MUTEX_INITIALIZER, device, (size_t)small};
    add_slabs(pool, SLAB_FOR_CHECKS, 1, model);
    add_slabs(pool, SLAB_SMALL, scratch_pool_bytes(cap, SCRATCH_SMALL) / small - 1, model);
    model.bytes = (size_t)large;
    add_slabs(pool, SLAB_LARGE, (cap - pool->count * small) / large, model);
}

/* A forked child cannot use its parent's GPU, and another thread may have held a slab's lock. */
static void forget_pools(void) {
    slab_pools = NULL;
}

static SlabPool *create(const CudaContext *context) {
    int64_t page_bytes = (int64_t)slab_page_bytes(context->ordinal);
    SlabPool *pool = page_bytes ? calloc(1, sizeof *pool) : NULL;
    if (!pool || driver.cuCtxGetCurrent(&pool->context) ||
        (!slab_pools && pthread_atfork(NULL, NULL, forget_pools))) {
        free(pool);
        return NULL;
    }
    pool->context_id = context->id;
    pool->captures_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    divide(pool, context->ordinal, page_bytes);
    while (!atomic_compare_exchange_weak(&slab_pools, &pool->next, pool))
        continue;
    return pool;
}

SlabPool *slab_pool_of(CudaContext *context) {
    if (!context->scratch) {
        pthread_mutex_lock(&context->lock);
        if (!context->scratch)
            context->scratch = create(context);
        pthread_mutex_unlock(&context->lock);
    }
    return context->scratch;
}

/* This can be reached from inside a plan, when cuBLAS runs out of memory. The thread then holds a
 * slab already, and waiting for any slab's lock could deadlock. */
static bool give_back(Slab *slab) {
    if (slabs_locked ? pthread_mutex_trylock(&slab->lock) : pthread_mutex_lock(&slab->lock))
        return false;
    bool freed = slab_give_back(slab);
    pthread_mutex_unlock(&slab->lock);
    return freed;
}

bool scratch_give_back(void) {
    CUstreamCaptureMode mode;
    if (!slab_pools || !driver_relax_capture(&mode))
        return false;
    int saved_errno = errno;
    bool freed = false;
    for (SlabPool *pool = slab_pools; pool; pool = pool->next)
        for (int i = 0; i < pool->count; i++)
            freed |= give_back(&pool->slab[i]);
    driver_restore_capture(mode);
    errno = saved_errno;
    return freed;
}

size_t scratch_bytes_held(void) {
    CUdevice device;
    size_t bytes = 0;
    if (!slab_pools || driver.cuCtxGetDevice(&device))
        return 0;
    for (const SlabPool *pool = slab_pools; pool; pool = pool->next)
        for (const Slab *slab = pool->slab; slab < pool->slab + pool->count; slab++)
            bytes += slab->device == device && slab->place == SLAB_ON_DEVICE ? slab->bytes : 0;
    return bytes;
}

/* Mapped memory belongs to the process, so the driver does not free it with the context. */
void scratch_drop_ended(CUcontext destroyed) {
    for (SlabPool *pool = slab_pools; pool; pool = pool->next) {
        if (pool->ended || !cuda_context_has_ended(pool->context, pool->context_id, destroyed))
            continue;
        pool->ended = true;
        for (Slab *slab = pool->slab; slab < pool->slab + pool->count; slab++) {
            slab_lock(slab);
            slab_abandon(slab);
            slab_unlock(slab);
        }
    }
}
