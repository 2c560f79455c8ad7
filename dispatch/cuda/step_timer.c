#include "dispatch/cuda/step_timer.h"

#include "dispatch/cuda/host_pages.h"
#include "dispatch/cuda/kernels.h"
#include "dispatch/queue/barrier.h"
#include "dispatch/rollout/ab.h"
#include "dispatch/rollout/steps.h"

/* Each device has its own clock, so one context alone is timed. */
static bool is_timed(const CudaContext *context) {
    static const CudaContext *_Atomic timed;
    const CudaContext *earlier = NULL;
    return atomic_compare_exchange_strong(&timed, &earlier, context) || earlier == context;
}

void cuda_end_step(CUstream stream) {
    CudaQueue queue = {cuda_context_current(), stream};
    int64_t step = queue.context && !driver_is_capturing(stream) ? steps_end() : 0;
    if (!step || !ab_wants_stamp(step) || !is_timed(queue.context))
        return;
    queue_barrier(REACH_STREAM, stream);
    static HostPages pages = {ab_stamps_ns, sizeof ab_stamps_ns};
    int64_t *stamps = cuda_host_pages(&pages);
    if (stamps)
        cuda_stamp(&queue, stamps + step);
}
