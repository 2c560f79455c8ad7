#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"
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

static Decline run_columns(const CudaCall *call, const Plan *any, const Scratch *scratch) {
    const ChainPlan *plan = &any->chain;
    return cuda_launch(&call->queue, &plan->launch,
                       &(ColumnParams){{call->chain, plan->geometry, plan->program},
                                       plan->columns,
                                       (float *)scratch->base,
                                       (uint32_t *)scratch->tickets});
}

static Decline run_norm_gradients(const CudaCall *call, const Plan *any, const Scratch *scratch) {
    const NormGradientsPlan *plan = &any->norm_gradients;
    GradientsParams params = {.norm = {.input = base_at(call, plan->input),
                                       .gradient = base_at(call, plan->gradient),
                                       .result = base_at(call, plan->result),
                                       .weight = base_at(call, plan->weight),
                                       .mean = base_at(call, plan->mean),
                                       .rstd = base_at(call, plan->rstd)},
                              .addend = base_at(call, plan->addend),
                              .factor = call->chain.scalar[0],
                              .narrow_result = base_at(call, plan->narrow_result),
                              .weight_result = base_at(call, plan->weight_result),
                              .bias_result = base_at(call, plan->bias_result),
                              .partials = (float *)scratch->base,
                              .tickets = (uint32_t *)scratch->tickets,
                              .geometry = plan->geometry};
    return cuda_launch(&call->queue, &plan->launch, &params);
}

static Decline run_table(const CudaCall *call, const Plan *any, const Scratch *scratch) {
    const ChainPlan *plan = &any->chain;
    TableParams table = {(char *)scratch->base, call->chain.base[0],
                         call->chain.base[CHAIN_FIRST_OUTPUT], plan->lookup_elements};
    ChainParams filling = {call->chain, plan->geometry, plan->program};
    filling.arguments.base[0] = filling.arguments.base[CHAIN_FIRST_OUTPUT] = table.table;
    KernelLaunch keys = {KERNEL_chain_table_keys, TABLE_KEYS / TABLE_THREADS, TABLE_THREADS,
                         .early = plan->launch.early};
    Decline decline = cuda_launch(&call->queue, &keys, &table);
    if (!decline)
        decline = cuda_launch(&call->queue, &plan->launch, &filling);
    return decline ? decline : cuda_launch(&call->queue, &plan->lookup, &table);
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
        return cuda_run_in_scratch(run_columns, call, plan, chain->scratch_bytes);
    case ROWS_NORM_GRADIENTS:
        return cuda_run_in_scratch(run_norm_gradients, call, plan,
                                   plan->norm_gradients.scratch_bytes);
    default:
        if (chain->lookup.blocks)
            return cuda_run_in_scratch(run_table, call, plan, chain->scratch_bytes);
        return cuda_launch(&call->queue, &chain->launch,
                           &(ChainParams){call->chain, chain->geometry, chain->program});
    }
}
