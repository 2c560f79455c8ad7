#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"

Decline cuda_run_product(const CudaCall *call, const Op *op, const Plan *plan) {
    (void)op;
    return cuda_launch(&call->queue, &plan->product.launch,
                       &(ProductParams){call->product, plan->product.geometry});
}
