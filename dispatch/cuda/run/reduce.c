#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"
#include "dispatch/cuda/scratch/scratch.h"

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

static Decline run_partials(const CudaQueue *queue, const PartialsPlan *plan, const float *partials,
                            const ReduceArguments *arguments) {
    return cuda_launch(queue, &plan->launch,
                       &(PartialsParams){*arguments, plan->geometry, partials});
}

Decline cuda_run_reduce(const CudaCall *call, const Op *op, const Plan *plan) {
    (void)op;
    Scratch scratch = {0};
    if (!plan->reduce.scratch_bytes)
        return launch(call, plan, &scratch);
    Decline decline = scratch_acquire(&call->queue, plan->reduce.scratch_bytes, &scratch);
    if (decline)
        return decline;
    decline = launch(call, plan, &scratch);
    if (!decline && plan->reduce.partials.launch.blocks)
        decline = run_partials(&call->queue, &plan->reduce.partials, (float *)scratch.base,
                               &call->reduce);
    scratch_release(&scratch);
    return decline;
}
