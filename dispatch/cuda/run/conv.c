#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"

static Decline launch(const CudaCall *call, const Plan *any, const Scratch *scratch) {
    const ConvPlan *plan = &any->conv;
    ConvParams params = {call->conv, plan->geometry, .partials = (float *)scratch->base};
    Decline decline = cuda_launch(&call->queue, &plan->launch, &params);
    return decline || !plan->scratch_bytes ? decline
                                           : cuda_launch(&call->queue, &plan->finish, &params);
}

Decline cuda_run_conv(const CudaCall *call, const Op *op, const Plan *plan) {
    (void)op;
    return cuda_run_in_scratch(launch, call, plan, plan->conv.scratch_bytes);
}
