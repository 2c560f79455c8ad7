#include "dispatch/cuda/run/run.h"

static CudaRunner *const runners[OP_KIND_COUNT] = {
    [OP_MAP] = cuda_run_map,           [OP_REDUCE] = cuda_run_reduce,  [OP_NORM] = cuda_run_norm,
    [OP_CHANNELS] = cuda_run_channels, [OP_CHAIN] = cuda_run_chain,    [OP_INDEX] = cuda_run_index,
    [OP_CONV] = cuda_run_conv,         [OP_MATMUL] = cuda_run_product,
};

Decline cuda_run(const CudaCall *call, const Op *op, const Plan *plan) {
    return runners[op->kind](call, op, plan);
}

Decline cuda_run_in_scratch(ScratchRunner *run, const CudaCall *call, const Plan *plan,
                            int64_t bytes) {
    Scratch scratch = {0};
    if (!bytes)
        return run(call, plan, &scratch);
    Decline decline = scratch_acquire(&call->queue, (size_t)bytes, &scratch);
    if (decline)
        return decline;
    decline = run(call, plan, &scratch);
    scratch_release(&scratch);
    return decline;
}
