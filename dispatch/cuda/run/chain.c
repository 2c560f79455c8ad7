#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"

Decline cuda_run_chain(const CudaCall *call, const Op *op, const Plan *plan) {
    if (op->chain.tensors)
        return cuda_run_foreach(call, op, plan);
    const ChainArguments *arguments = &call->chain;
    if (plan->rule == RULE_REDUCE_SHORT)
        return cuda_launch(&call->queue, &plan->short_rows.launch,
                           &(ShortRowsParams){arguments->base[0],
                                              arguments->base[CHAIN_FIRST_OUTPUT],
                                              arguments->scalar[0], plan->short_rows.geometry});
    const ChainPlan *chain = &plan->chain;
    return cuda_launch(&call->queue, &chain->launch,
                       &(ChainParams){*arguments, chain->geometry, chain->program});
}
