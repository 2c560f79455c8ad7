/* fuse.foreach runs one chain on each tensor of a list, and so makes one pass over each. */
#include "rules/chain/program.h"
#include "rules/chooser.h"

/* The operands of a list have one type, and each is contiguous or a single element. */
static Decline covers(const Op *op) {
    const ChainOp *chain = &op->chain;
    if (!chain->tensors)
        return DECLINE_NO_RULE;
    if (chain->rank != 1 || chain_needs_rows_kernel(chain))
        return DECLINE_OPERANDS;
    CHAIN_FOR_OPERANDS (place, chain) {
        if (chain->operand[place].type != chain->operand[CHAIN_FIRST_OUTPUT].type)
            return DECLINE_TYPES;
        uint32_t stride = chain->axis[0].stride[place];
        if (stride != 1 && (stride != 0 || place >= CHAIN_FIRST_OUTPUT))
            return DECLINE_OPERANDS;
    }
    return chain_check(chain);
}

/* The plan has no geometry and no number of blocks, because they follow from each call's list. */
static Decline plan_list(const Op *op, Plan *plan) {
    ChainProgram *program = &plan->chain.program;
    Decline decline = chain_compile(&op->chain, program);
    if (decline)
        return decline;
    uint32_t thread_bytes = program->units * (uint32_t)CHAIN_UNIT_BYTES(FOREACH_QUADS);
    uint32_t threads = FOREACH_THREADS;
    while (threads > CHAIN_WARP &&
           threads * thread_bytes > (uint32_t)op->device->chain.block_shared_bytes)
        threads /= 2;
    plan->chain.launch = (KernelLaunch){.kernel = KERNEL_foreach_rows,
                                        .threads = threads,
                                        .shared_bytes = threads * thread_bytes,
                                        .early = op->device->launch_early};
    return DECLINE_NONE;
}

static void describe(const Plan *plan, PlanFields *fields) {
    const KernelLaunch *launch = &plan->chain.launch;
    plan_add_word(fields, "kernel", kernel_names[launch->kernel]);
    plan_add_number(fields, "turns", plan->chain.program.turns);
    plan_add_number(fields, "threads", launch->threads);
    plan_add_number(fields, "shared_bytes", launch->shared_bytes);
}

const Chooser chain_foreach_chooser = {.covers = covers, .plan = plan_list, .describe = describe};
