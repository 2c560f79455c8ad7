#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"

static Decline run_across(const CudaCall *call, const Plan *any, const Scratch *scratch) {
    const AcrossPlan *plan = &any->across;
    AcrossParams params = {call->norm, plan->geometry, ACROSS_WHOLE};
    if (!plan->scratch_bytes)
        return cuda_launch(&call->queue, &plan->launch, &params);
    Decline decline = DECLINE_NONE;
    KernelLaunch merging = plan->launch;
    merging.blocks = plan->merging_blocks;
    params.partials = (char *)scratch->base;
    while (!decline && ++params.phase <= ACROSS_WRITE_CHUNKS)
        decline = cuda_launch(
            &call->queue, params.phase == ACROSS_MERGE_CHUNKS ? &merging : &plan->launch, &params);
    return decline;
}

Decline cuda_run_norm(const CudaCall *call, const Op *op, const Plan *plan) {
    if (op->norm.inner)
        return cuda_run_in_scratch(run_across, call, plan, plan->across.scratch_bytes);
    return cuda_launch(&call->queue, &plan->norm.launch,
                       &(NormParams){call->norm, plan->norm.geometry});
}
