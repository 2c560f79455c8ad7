#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"

Decline cuda_run_chain(const CudaCall *call, const Op *op, const Plan *plan) {
    if (op->chain.tensors)
        return cuda_run_foreach(call, op, plan);
    const ChainPlan *chain = &plan->chain;
    return cuda_launch(&call->queue, &chain->launch,
                       &(ChainParams){call->chain, chain->geometry, chain->program});
}
