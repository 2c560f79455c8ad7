#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"

_Static_assert((int)REDUCE_MAX_SPLIT_TILES <= (int)SCRATCH_TICKETS, "a ticket for each tile");
_Static_assert(sizeof(CUtensorMap) == sizeof((ReduceTmaParams){0}.map), "");

static CUresult encode_map(const ReduceTensor *tensor, const char *source, void *map) {
    static const cuuint32_t every_element[] = {1, 1, 1, 1};
    return driver.cuTensorMapEncodeTiled(
        map,
        tensor->element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                   : CU_TENSOR_MAP_DATA_TYPE_UINT32,
        COUNT_OF(tensor->size), (void *)source, tensor->size, tensor->stride, tensor->box,
        every_element, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static Decline launch(const CudaCall *call, const Plan *plan, const Scratch *scratch) {
    const ReducePlan *reduce = &plan->reduce;
    ReduceTmaParams params = {.sum = {call->reduce, reduce->geometry, (float *)scratch->base,
                                      (uint32_t *)scratch->tickets}};
    if (plan->rule != RULE_REDUCE_TMA)
        return cuda_launch(&call->queue, &reduce->launch, &params.sum);
    Decline decline = cuda_kernels_load(&call->queue);
    if (decline)
        return decline;
    if (!call->queue.context->has_hopper_code)
        return DECLINE_NO_TMA;
    if (encode_map(&reduce->tensor, call->reduce.source, params.map))
        return DECLINE_DRIVER_ERROR;
    return cuda_launch(&call->queue, &reduce->launch, &params);
}

static Decline launch_both(const CudaCall *call, const Plan *plan, const Scratch *scratch) {
    const PartialsPlan *partials = &plan->reduce.partials;
    Decline decline = launch(call, plan, scratch);
    if (decline || !partials->launch.blocks)
        return decline;
    return cuda_launch(&call->queue, &partials->launch,
                       &(PartialsParams){call->reduce, partials->geometry, (float *)scratch->base});
}

Decline cuda_run_reduce(const CudaCall *call, const Op *op, const Plan *plan) {
    (void)op;
    return cuda_run_in_scratch(launch_both, call, plan, plan->reduce.scratch_bytes);
}
