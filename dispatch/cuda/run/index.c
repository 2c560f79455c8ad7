#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"

Decline cuda_run_index(const CudaCall *call, const Op *op, const Plan *plan) {
    (void)op;
    return cuda_launch(&call->queue, &plan->index.launch,
                       &(IndexParams){call->index, plan->index.geometry});
}
