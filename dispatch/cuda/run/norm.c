#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"
#include "dispatch/cuda/scratch/scratch.h"

static Decline run_across(const CudaCall *call, const AcrossPlan *plan) {
    AcrossParams params = {call->norm, plan->geometry, ACROSS_WHOLE};
    if (!plan->scratch_bytes)
        return cuda_launch(&call->queue, &plan->launch, &params);
    Scratch scratch;
    Decline decline = scratch_acquire(&call->queue, (size_t)plan->scratch_bytes, &scratch);
    if (decline)
        return decline;
    KernelLaunch merging = plan->launch;
    merging.blocks = plan->merging_blocks;
    params.partials = (char *)scratch.base;
    while (!decline && ++params.phase <= ACROSS_WRITE_CHUNKS)
        decline = cuda_launch(
            &call->queue, params.phase == ACROSS_MERGE_CHUNKS ? &merging : &plan->launch, &params);
    scratch_release(&scratch);
    return decline;
}

Decline cuda_run_norm(const CudaCall *call, const Op *op, const Plan *plan) {
    if (op->norm.inner)
        return run_across(call, &plan->across);
    return cuda_launch(&call->queue, &plan->norm.launch,
                       &(NormParams){call->norm, plan->norm.geometry});
}
