#include "dispatch/cuda/profiler.h"
#include "dispatch/policy.h"
#include "dispatch/queue/spare_core.h"
#include "dispatch/queue/state.h"
#include "shim/clock.h"

/* A sleeper takes tens of microseconds to wake, and most waits are shorter than that. */
static const int64_t spin_ns = 200000;
/* A queue that takes longer than this to empty is taken to be waiting for the GPU. */
static const int64_t backed_up_ns = 2000000;

_Thread_local bool queue_is_bypassed;

typedef struct {
    const _Atomic uint64_t *position;
    uint64_t target;
} Goal;

static bool is_reached(const void *context) {
    const Goal *goal = context;
    return *goal->position >= goal->target;
}

static void lower_wake_at(Queue *queue, uint64_t target) {
    if (target < queue->wake_at)
        queue->wake_at = target;
}

bool queue_wait(Queue *queue, const _Atomic uint64_t *position, uint64_t target,
                int64_t patience_ns) {
    int64_t began = clock_now_ns();
    if (spare_core_spin(is_reached, &(Goal){position, target}, spin_ns))
        return true;
    struct timespec deadline = clock_timespec(began + patience_ns);
    int timed_out = 0;
    pthread_mutex_lock(&queue->lock);
    for (lower_wake_at(queue, target); *position < target && !timed_out;
         lower_wake_at(queue, target))
        timed_out = patience_ns == queue_forever
                        ? pthread_cond_wait(&queue->has_progress, &queue->lock)
                        : pthread_cond_timedwait(&queue->has_progress, &queue->lock, &deadline);
    pthread_mutex_unlock(&queue->lock);
    return *position >= target;
}

bool queue_wait_until_issued(Queue *queue, uint64_t target, int64_t patience_ns) {
    uint64_t wanted = queue->wanted;
    while (wanted < target && !atomic_compare_exchange_weak(&queue->wanted, &wanted, target))
        continue;
    if (queue->launcher != LAUNCHER_AWAKE)
        launcher_wake(queue);
    return queue_wait(queue, &queue->issued, target, patience_ns);
}

/* Only the entries' own thread may issue them, because that can block in the driver. A barrier
 * is often inside a call of the runtime's, to which CUPTI would tie whatever it launched. */
static bool issue_own(Queue *queue) {
    if (profiler_ties_operators() || cuda_context_current() != queue->context ||
        pthread_mutex_trylock(&queue->seat))
        return false;
    queue_flush(queue);
    pthread_mutex_unlock(&queue->seat);
    return true;
}

/* The default streams belong to the current context, and a blocking stream waits for them. Contexts
 * on one GPU may be parts of each other, as green contexts are. */
static bool is_apart(const Queue *queue, Reach reach, CUstream stream) {
    if (reach == REACH_NOTHING)
        return true;
    const CudaContext *current = cuda_context_current();
    const CudaContext *queued = queue->context;
    bool on_other_gpu = current && queued && current->ordinal != queued->ordinal;
    if (reach == REACH_CONTEXT || !stream || stream == CU_STREAM_LEGACY ||
        stream == CU_STREAM_PER_THREAD)
        return on_other_gpu;
    unsigned flags = 0;
    return !queue_uses_stream(queue, stream) &&
           (on_other_gpu ||
            (!driver.cuStreamGetFlags(stream, &flags) && flags & CU_STREAM_NON_BLOCKING));
}

/* Even a call that is apart first waits a moment, so that calls keep their order whenever the GPU
 * keeps up. A job that forgot an event between two streams may depend on that. */
static bool goes_ahead(Queue *queue, uint64_t target, Reach reach, CUstream stream) {
    if (reach == REACH_ANYWHERE ||
        (!queue->is_backed_up && queue_wait_until_issued(queue, target, backed_up_ns)))
        return false;
    queue->is_backed_up = true;
    return is_apart(queue, reach, stream);
}

__attribute__((noinline)) static void wait_for(Queue *queue, uint64_t target, Reach reach,
                                               CUstream stream) {
    if (queue_is_own(queue) ? issue_own(queue) && queue->issued >= target
                            : goes_ahead(queue, target, reach, stream))
        return;
    queue_wait_until_issued(queue, target, queue_forever);
}

void queue_wait_for_all(Reach reach, CUstream stream) {
    for (Queue *queue = queue_list; queue; queue = queue->next) {
        uint64_t target = queue->awaited;
        if (queue->issued < target)
            wait_for(queue, target, reach, stream);
    }
}

void queue_barrier(Reach reach, CUstream stream) {
    if (queue_is_bypassed)
        return;
    queue_wait_for_all(reach, stream);
    /* Nobody waits for observed entries, but their chains must end where real ones would. Batches
     * start small again. */
    Policy policy = policy_in_force();
    if (policy.mode == MODE_OBSERVE || !spare_core_exists())
        for (Queue *queue = queue_list; queue; queue = queue->next)
            atomic_store_explicit(&queue->after_barrier, true, memory_order_relaxed);
}
