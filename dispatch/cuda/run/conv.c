#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"
#include "dispatch/cuda/scratch/scratch.h"

Decline cuda_run_conv(const CudaCall *call, const Op *op, const Plan *any) {
    (void)op;
    const ConvPlan *plan = &any->conv;
    ConvParams params = {call->conv, plan->geometry};
    if (!plan->scratch_bytes)
        return cuda_launch(&call->queue, &plan->launch, &params);
    Scratch scratch;
    Decline decline = scratch_acquire(&call->queue, (size_t)plan->scratch_bytes, &scratch);
    if (decline)
        return decline;
    params.partials = (float *)scratch.base;
    decline = cuda_launch(&call->queue, &plan->launch, &params);
    if (!decline)
        decline = cuda_launch(&call->queue, &plan->finish, &params);
    scratch_release(&scratch);
    return decline;
}
