#include "hooks/cuda/launch.h"

#include "dispatch/cuda/step_timer.h"
#include "hooks/cuda/kernel_cache.h"

static Decline decode(const KnownKernel *kernel, const Launch *launch, Op *op, CudaCall *call) {
    if (launch->has_attributes)
        return DECLINE_LAUNCH_ATTRIBUTES;
    /* Most launches end at the decoder's size check, for which any recent device will do. */
    const CudaContext *recent = cuda_context_recent();
    if (!recent)
        return DECLINE_NO_CONTEXT;
    Decline decline = aten_decode(&kernel->aten, launch, recent->device, op, call);
    if (decline)
        return decline;
    call->queue = (CudaQueue){cuda_context_current(), launch->stream};
    if (!call->queue.context)
        return DECLINE_NO_CONTEXT;
    op->device = call->queue.context->device;
    return DECLINE_NONE;
}

bool launch_intercept(const Launch *launch) {
    KnownKernel *kernel = kernel_cache_find(launch);
    if (!kernel)
        return false;
    if (steps_notice(kernel->step_role))
        cuda_end_step(launch->stream);
    if (dispatch_policy().mode == MODE_OFF)
        return false;
    Decline decline = kernel->decline;
    if (!decline) {
        Op op;
        CudaCall call;
        decline = decode(kernel, launch, &op, &call);
        if (!decline)
            return dispatch_call(&op, &cuda_backend, &call);
    }
    kernel_count_forwarded(kernel, decline);
    return false;
}
