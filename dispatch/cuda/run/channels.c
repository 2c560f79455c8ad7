#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"

/* A whole backward pass keeps its sums in scratch between its two launches. If the second fails,
 * the vendor's kernel writes every output again, and it reads none of them. */
static Decline launch(const CudaCall *call, const Plan *any, const Scratch *scratch) {
    const ChannelPlan *plan = &any->channels;
    ChannelParams params = {call->channels, plan->geometry, (char *)scratch->base,
                            (uint32_t *)scratch->tickets};
    if (!plan->input_gradient.blocks)
        return cuda_launch(&call->queue, &plan->launch, &params);
    float *totals = (float *)(params.partials + plan->totals_offset);
    params.arguments.totals[0] = totals;
    params.arguments.totals[1] = totals + plan->geometry.channels;
    Decline decline = cuda_launch(&call->queue, &plan->launch, &params);
    return decline ? decline : cuda_launch(&call->queue, &plan->input_gradient, &params);
}

Decline cuda_run_channels(const CudaCall *call, const Op *op, const Plan *plan) {
    (void)op;
    return cuda_run_in_scratch(launch, call, plan, plan->channels.scratch_bytes);
}
