#include "hooks/cuda/shortcut.h"

#include "dispatch/cuda/profiler.h"
#include "dispatch/policy.h"
#include "dispatch/profile/profile.h"
#include "dispatch/queue/backlog.h"
#include "dispatch/queue/barrier.h"
#include "dispatch/queue/spare_core.h"
#include "dispatch/rollout/graphs.h"
#include "rules/map/gate.h"
#include "shim/thread_cache.h"

enum {
    SET_BITS = 7,
    LINE_BYTES = 64
};

typedef struct {
    const void *handle;
    CUfunction function; /* This is NULL for a launch that does not come from the runtime. */
    Counter *unread;
    uint8_t step_role, vectors_per_thread;
} Kernel;

typedef struct {
    _Alignas(LINE_BYTES) Kernel way[2];
} Set;

/* The sets hold what is true in this context and this epoch of the proofs. */
static _Thread_local struct {
    bool is_open, has_spare_core;
    uint32_t epoch;
    Policy policy;
    const CudaContext *context;
    Set *sets;
} own;

static void forget_sets(void *value) {
    (void)value;
    own.is_open = false;
    own.sets = NULL;
}

/* A cache of one entry frees the sets when the thread ends. */
static Set *make_sets(void) {
    static _Thread_local ThreadCache cache = {forget_sets};
    char *room = thread_cache_add(&cache, "", 1, (sizeof(Set) << SET_BITS) + LINE_BYTES, 1);
    return room ? (Set *)(room + -(uintptr_t)room % LINE_BYTES) : NULL;
}

static Set *set_of(const void *handle) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return &own.sets[(uintptr_t)handle * golden_ratio >> (64 - SET_BITS)];
}

void shortcut_open(const LaunchSite *site, const Launch *launch, Policy policy) {
    uint32_t epoch = proofs_epoch;
    bool has_spare_core = spare_core_exists();
    if ((has_spare_core && policy_acts(policy)) ||
        site->generation != epoch + proofs_changes[site->subject] ||
        (!own.sets && !(own.sets = make_sets())))
        return;
    if (own.epoch != epoch || own.context != site->context)
        memset(own.sets, 0, sizeof(Set) << SET_BITS);
    own = (__typeof__(own)){true, has_spare_core, epoch, policy, site->context, own.sets};
    Kernel *way = set_of(launch->handle)->way;
    if (way[0].handle != launch->handle)
        way[1] = way[0];
    way[0] = (Kernel){launch->handle, launch->runtime ? site->function : NULL, site->unread,
                      site->step_role, site->vectors_per_thread};
}

void shortcut_close(void) {
    own.is_open = false;
}

static bool is_unchanged(void) {
    Policy policy = policy_in_force();
    return !memcmp(&policy, &own.policy, sizeof policy) && own.epoch == proofs_epoch &&
           own.has_spare_core == spare_core_exists() && !profiler_is_active() &&
           !profile_wants_laps() && !graphs_open_captures && !queue_is_bypassed;
}

/* Mode observe reads a large launch even so, to count its chain. */
static bool is_to_be_read(const Kernel *kernel, const Launch *launch) {
    int64_t threads = (int64_t)launch->grid.x * launch->grid.y * launch->block.x;
    return own.policy.mode == MODE_OBSERVE && kernel->vectors_per_thread &&
           map_repays_holding(own.context->device, threads * kernel->vectors_per_thread);
}

/* The block and the stream need no proof here. If the driver refuses them, the runtime is given the
 * launch and its error. */
ShortcutOutcome shortcut_take(const Launch *launch) {
    if (!own.is_open || !is_unchanged())
        return SHORTCUT_CLOSED;
    const Kernel *kernel = set_of(launch->handle)->way;
    kernel += kernel->handle != launch->handle;
    if (kernel->handle != launch->handle || !kernel->unread ||
        !kernel->function != !launch->runtime || steps_notice(kernel->step_role) ||
        is_to_be_read(kernel, launch) ||
        (launch->runtime && (launch->attribute_count || launch->shared_bytes > UINT32_MAX ||
                             cuda_context_current() != own.context)) ||
        !backlog_stays_missing())
        return SHORTCUT_CLOSED;
    queue_barrier(REACH_STREAM, launch->stream);
    counter_add(kernel->unread, 1);
    if (own.has_spare_core)
        ledger_count_queued(true);
    bool is_launched = launch->runtime && !queue_failure &&
                       !driver.cuLaunchKernel(kernel->function, launch->grid.x, launch->grid.y,
                                              launch->grid.z, launch->block.x, launch->block.y,
                                              launch->block.z, (unsigned)launch->shared_bytes,
                                              launch->stream, launch->arguments, NULL);
    return is_launched ? SHORTCUT_LAUNCHED : SHORTCUT_FORWARD;
}
