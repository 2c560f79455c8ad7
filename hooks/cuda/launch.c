#include "hooks/cuda/launch.h"

#include "dispatch/cuda/step_timer.h"
#include "hooks/cuda/kernel_cache.h"

typedef struct {
    const KnownKernel *kernel;
    const Launch *launch;
    const Op *op;
} Decoded;

bool launch_as_given(const Launch *launch) {
    CUfunction function = signature_driver_handle(launch);
    return function &&
           driver.cuLaunchKernel(function, launch->grid.x, launch->grid.y, launch->grid.z,
                                 launch->block.x, launch->block.y, launch->block.z,
                                 (unsigned)launch->shared_bytes, launch->stream, launch->arguments,
                                 NULL) == CUDA_SUCCESS;
}

static bool run_vendor(const void *context, const ElementRange *part) {
    const Decoded *decoded = context;
    if (!part)
        return launch_as_given(decoded->launch);
    return aten_run_part(&decoded->kernel->aten, decoded->launch, decoded->op, part);
}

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
        Decoded decoded = {kernel, launch, &op};
        call.vendor = (VendorCall){run_vendor, &decoded};
        if (!decline)
            return dispatch_call(&op, &cuda_backend, &call);
    }
    kernel_count_forwarded(kernel, decline);
    return false;
}
