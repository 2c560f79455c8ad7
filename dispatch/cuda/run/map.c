#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"

#include <string.h>

static Decline run_as_chain(const CudaCall *call, const ChainPlan *plan) {
    ChainParams params = {.geometry = plan->geometry, .program = plan->program};
    ChainArguments *arguments = &params.arguments;
    arguments->base[CHAIN_FIRST_OUTPUT] = call->map.base[0];
    memcpy(arguments->base, call->map.base + 1, FUNCTION_MAX_INPUTS * sizeof *arguments->base);
    memcpy(arguments->scalar, call->map.scalar, sizeof call->map.scalar);
    return cuda_launch(&call->queue, &plan->launch, &params);
}

Decline cuda_run_map(const CudaCall *call, const Op *op, const Plan *plan) {
    (void)op;
    const MapPlan *permute = &plan->map;
    if (permute->is_interpreted)
        return run_as_chain(call, &permute->chain);
    if (plan->rule == RULE_PERMUTE_ROWS)
        return cuda_launch(&call->queue, &permute->launch,
                           &(RowsParams){call->map, permute->math, permute->rows});
    Decline decline = cuda_kernels_load(&call->queue);
    if (decline)
        return decline;
    TileParams params = {call->map, permute->math, permute->tile};
    /* Kernels that were built without TMA fill the same tile with plain loads. */
    params.geometry.tma &= call->queue.context->has_hopper_code;
    return cuda_launch(&call->queue, &permute->launch, &params);
}
