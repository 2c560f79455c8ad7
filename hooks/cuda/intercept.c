#include "hooks/cuda/intercept.h"

#include "dispatch/cuda/backend.h"
#include "dispatch/cuda/captures.h"

#include <string.h>

typedef struct {
    const KnownKernel *kernel;
    const Launch *launch;
    const Op *op;
} Decoded;

static bool run_vendor(const void *context, const ElementRange *part) {
    const Decoded *decoded = context;
    if (!part)
        return launch_as_given(decoded->launch);
    return aten_run_part(&decoded->kernel->aten, decoded->launch, decoded->op, part);
}

static bool run_reweighted(const void *context, const VendorPointers *pointers) {
    Launch launch = *((const Decoded *)context)->launch;
    void *arguments[SIGNATURE_MAX_PARAMETERS];
    memcpy(arguments, launch.arguments, (size_t)pointers->argument_count * sizeof *arguments);
    struct {
        const void *address;
        char tail[VENDOR_MAX_TAIL_BYTES];
    } weights[VENDOR_MAX_WEIGHTS];
    for (int i = 0; i < VENDOR_MAX_WEIGHTS; i++) {
        const VendorWeight *weight = &pointers->weight[i];
        if (!weight->address)
            continue;
        memcpy(&weights[i], arguments[weight->argument], sizeof(void *) + weight->tail_bytes);
        weights[i].address = weight->address;
        arguments[weight->argument] = &weights[i];
    }
    launch.arguments = arguments;
    return launch_as_given(&launch);
}

static Decline decode(const KnownKernel *kernel, const Launch *launch, Op *op, CudaCall *call) {
    /* Most launches end at the rules' size gate, which the decoder asks. The device that this
     * thread used last will do for that, and spares a call of the driver. */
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

/* This is out of line, so that a kernel which has passed does not pay for its stack frame. */
__attribute__((noinline)) static bool
dispatch_on_probation(KnownKernel *kernel, const Launch *launch, Op *op, const CudaCall *call) {
    Candidate candidate = {kernel->probation, .run_reweighted = run_reweighted};
    kernel->aten.family->list_pointers(&kernel->aten.traits, launch, &candidate.pointers);
    bool queued = cuda_dispatch_on_probation(op, call, &candidate);
    if (kernel->probation->convicted)
        kernel->decline = DECLINE_DISAGREED;
    return queued;
}

bool launch_intercept(KnownKernel *kernel, const Launch *launch) {
    Decline decline = kernel->decline;
    if (!decline && launch->attribute_count)
        decline = DECLINE_LAUNCH_ATTRIBUTES;
    Op op;
    CudaCall call;
    if (!decline)
        decline = decode(kernel, launch, &op, &call);
    if (!decline && capture_is_editable(launch->stream))
        decline = DECLINE_REPEATED_CAPTURE;
    if (decline) {
        kernel_count_forwarded(kernel, decline);
        return false;
    }
    Decoded decoded = {kernel, launch, &op};
    call.vendor = (VendorCall){run_vendor, &decoded};
    Policy policy = dispatch_policy();
    if (policy.mode == MODE_EXACT && (op.kind == OP_REDUCE || op.kind == OP_NORM))
        call.variant |= ATEN_VARIANT_IN_EXACT;
    return probation_is_over(kernel->probation, call.variant)
               ? cuda_dispatch(&op, &call)
               : dispatch_on_probation(kernel, launch, &op, &call);
}
