#include "dispatch/cuda/backend.h"
#include "dispatch/cuda/kernels.h"

Decline cuda_run_permute(const CudaCall *call, const Op *op, const Plan *plan) {
    (void)op;
    const PermutePlan *permute = &plan->permute;
    if (plan->rule == RULE_PERMUTE_ROWS)
        return cuda_launch(&call->queue, &permute->launch,
                           &(RowsParams){call->map, permute->math, permute->rows});
    return cuda_launch(&call->queue, &permute->launch,
                       &(TileParams){call->map, permute->math, permute->tile});
}
