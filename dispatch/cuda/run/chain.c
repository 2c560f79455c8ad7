#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"
#include "dispatch/cuda/scratch/scratch.h"
#include "rules/chain/fuse_rows.h"

static Decline run_short_rows(const CudaCall *call, const ShortRowsPlan *plan) {
    const ChainArguments *arguments = &call->chain;
    return cuda_launch(&call->queue, &plan->launch,
                       &(ShortRowsParams){arguments->base[0], arguments->base[1],
                                          arguments->base[CHAIN_FIRST_OUTPUT], arguments->scalar[0],
                                          plan->geometry});
}

static void *base_at(const CudaCall *call, int place) {
    return place < CHAIN_MAX_OPERANDS ? call->chain.base[place] : NULL;
}

static Decline run_ragged_norm(const CudaCall *call, const RaggedNormPlan *plan) {
    return cuda_launch(&call->queue, &plan->launch,
                       &(RaggedParams){base_at(call, plan->input), base_at(call, plan->weight),
                                       base_at(call, plan->bias), base_at(call, plan->mean),
                                       base_at(call, plan->rstd), base_at(call, plan->result),
                                       call->chain.scalar[0], plan->geometry});
}

static Decline run_columns(const CudaCall *call, const ChainPlan *plan) {
    Scratch scratch = {0};
    Decline decline = plan->scratch_bytes
                          ? scratch_acquire(&call->queue, (size_t)plan->scratch_bytes, &scratch)
                          : DECLINE_NONE;
    if (decline)
        return decline;
    decline = cuda_launch(&call->queue, &plan->launch,
                          &(ColumnParams){{call->chain, plan->geometry, plan->program},
                                          plan->columns,
                                          (float *)scratch.base,
                                          (uint32_t *)scratch.tickets});
    if (plan->scratch_bytes)
        scratch_release(&scratch);
    return decline;
}

Decline cuda_run_chain(const CudaCall *call, const Op *op, const Plan *plan) {
    if (op->chain.tensors)
        return cuda_run_foreach(call, op, plan);
    const ChainPlan *chain = &plan->chain;
    switch (rows_kind_of(plan)) {
    case ROWS_SHORT:
        return run_short_rows(call, &plan->short_rows);
    case ROWS_RAGGED_NORM:
        return run_ragged_norm(call, &plan->ragged_norm);
    case ROWS_COLUMNS:
        return run_columns(call, chain);
    default:
        return cuda_launch(&call->queue, &chain->launch,
                           &(ChainParams){call->chain, chain->geometry, chain->program});
    }
}
