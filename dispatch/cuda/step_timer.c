#include "dispatch/cuda/step_timer.h"

#include "dispatch/cuda/host_pages.h"
#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/stopwatch.h"
#include "dispatch/policy.h"
#include "dispatch/queue/barrier.h"
#include "dispatch/queue/queue.h"
#include "dispatch/queue/spare_core.h"
#include "dispatch/rollout/ab.h"
#include "dispatch/rollout/steps.h"
#include "dispatch/rollout/tryouts.h"

#include <errno.h>

/* Each device has its own clock, so one context alone is timed. */
static bool is_timed(const CudaContext *context) {
    static const CudaContext *_Atomic timed;
    const CudaContext *earlier = NULL;
    return atomic_compare_exchange_strong(&timed, &earlier, context) || earlier == context;
}

static void stamp(const CudaQueue *queue, HostPages *pages, int64_t place) {
    queue_barrier(REACH_STREAM, queue->stream);
    int64_t *stamps = cuda_host_pages(pages);
    if (stamps)
        cuda_stamp(queue, stamps + place);
}

/* Kernels that no rule needed so far are loaded here, where stock loads its optimiser's. Returns
 * true if the step that begins or the last one is part of a tryout. */
static bool try_out(const CudaQueue *queue, int64_t step) {
    static HostPages pages = {tryouts_stamps_ns, sizeof tryouts_stamps_ns};
    bool is_measured = queue->context->device->measured & RULE_BIT(RULE_LAUNCH_QUEUE);
    if (!tryouts_apply() || (is_measured ? cuda_clock_load : cuda_kernels_load)(queue) ||
        !tryouts_begin_step(step, is_measured))
        return false;
    stamp(queue, &pages, step % TRYOUT_STAMPS);
    return true;
}

static bool has_launcher(const CudaQueue *queue) {
    return spare_core_exists() && queue_is_open(queue->context, policy_in_force());
}

static void time_step(const CudaQueue *queue, int64_t step) {
    static HostPages pages = {ab_stamps_ns, sizeof ab_stamps_ns};
    if (ab_wants_stamp(step))
        stamp(queue, &pages, step);
    bool is_trying = try_out(queue, step);
    if (stopwatch_is_started()) {
        queue_barrier(REACH_STREAM, queue->stream);
        stopwatch_stop();
    } else if (!is_trying && stopwatch_collect() && profile_is_due(step, has_launcher(queue)) &&
               !cuda_clock_load(queue)) {
        queue_barrier(REACH_STREAM, queue->stream);
        stopwatch_start(queue->context);
    }
}

void cuda_end_step(CUstream stream) {
    static atomic_flag is_busy;
    int saved_errno = errno;
    CudaQueue queue = {cuda_context_current(), stream};
    int64_t step = queue.context && !driver_is_capturing(stream) ? steps_end() : 0;
    if (step && is_timed(queue.context) && !atomic_flag_test_and_set(&is_busy)) {
        time_step(&queue, step);
        atomic_flag_clear(&is_busy);
    }
    errno = saved_errno;
}
