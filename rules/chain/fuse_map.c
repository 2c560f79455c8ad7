/* fuse.map runs a chain of elementwise functions as one kernel. */
#include "rules/chain/fuse_map.h"

#include "rules/chain/cost.h"
#include "rules/chain/geometry.h"
#include "rules/chain/program.h"

/* Where memory is the limit, few quads are a little faster, because more warps fit in an SM. */
bool chain_wants_many_quads(const ChainOp *chain, const Device *device,
                            const ChainProgram *program) {
    return chain_elements(chain) >= (int64_t)device->sm_count * device->chain.large_sm_elements &&
           chain_transposed_axis(chain) < 0 &&
           chain_is_bound_by_instructions(chain, device, program);
}

Decline chain_plan_launch(const ChainOp *chain, const Device *device, int quads, ChainPlan *plan) {
    plan->geometry = (ChainGeometry){0};
    plan->quads = quads;
    Decline decline = chain_plan_geometry(chain, quads, &plan->geometry);
    if (decline)
        return decline;
    uint32_t thread_bytes = plan->program.units * (uint32_t)CHAIN_UNIT_BYTES(quads);
    uint32_t threads = CHAIN_THREADS;
    while (threads > CHAIN_WARP &&
           threads * thread_bytes > (uint32_t)device->chain.block_shared_bytes)
        threads /= 2;
    plan->launch = (KernelLaunch){
        .kernel = quads == CHAIN_MANY_QUADS ? KERNEL_chain_large : KERNEL_chain_small,
        .blocks = (plan->geometry.threads + threads - 1) / threads,
        .threads = threads,
        .shared_bytes = threads * thread_bytes,
        .early = device->launch_early,
    };
    return DECLINE_NONE;
}

Decline chain_plan(const ChainOp *chain, const Device *device, ChainPlan *plan) {
    Decline decline = chain_compile(chain, &plan->program);
    if (decline)
        return decline;
    bool is_large = chain_wants_many_quads(chain, device, &plan->program);
    return chain_plan_launch(chain, device, is_large ? CHAIN_MANY_QUADS : CHAIN_FEW_QUADS, plan);
}

void chain_describe(const ChainPlan *plan, PlanFields *fields) {
    const ChainGeometry *geometry = &plan->geometry;
    plan_add_word(fields, "kernel", kernel_names[plan->launch.kernel]);
    plan_add_number(fields, "turns", plan->program.turns);
    plan_add_numbers(fields, "lanes",
                     (int64_t[]){geometry->lanes_x.divisor, geometry->lanes_y.divisor}, 2);
    plan_add_number(fields, "blocks", plan->launch.blocks);
    plan_add_number(fields, "threads", plan->launch.threads);
    plan_add_number(fields, "shared_bytes", plan->launch.shared_bytes);
}

static Decline covers(const Op *op) {
    const ChainOp *chain = &op->chain;
    return chain->tensors || chain_needs_rows_kernel(chain) ? DECLINE_NO_RULE : chain_check(chain);
}

static bool is_dense_in_16_bits(const ChainOp *chain, int place) {
    return dtype_bytes[chain->operand[place].type] == 2 && !chain->operand[place].misalignment &&
           chain->axis->stride[place] == 1;
}

static bool suits_table(const ChainOp *chain, const Device *device) {
    return chain->inputs == 1 && chain->outputs == 1 && chain->rank == 1 &&
           is_dense_in_16_bits(chain, 0) && is_dense_in_16_bits(chain, CHAIN_FIRST_OUTPUT) &&
           chain->scratch_bytes >= TABLE_BYTES && device->chain.most_shared_bytes >= TABLE_BYTES;
}

/* kernels/chain/table.cu explains the launches. */
static Decline plan_table(const ChainOp *chain, const Device *device, ChainPlan *plan) {
    ChainOp keys = *chain;
    keys.axis->size = TABLE_KEYS;
    plan->scratch_bytes = TABLE_BYTES;
    plan->lookup_elements = (uint32_t)chain->axis->size;
    plan->lookup = (KernelLaunch){KERNEL_chain_table, (uint32_t)device->sm_count, TABLE_THREADS,
                                  TABLE_BYTES, device->launch_early};
    return chain_plan_launch(&keys, device, CHAIN_FEW_QUADS, plan);
}

static Decline plan_chain(const Op *op, Plan *any) {
    ChainPlan *plan = &any->chain;
    Decline decline = chain_plan(&op->chain, op->device, plan);
    if (decline || !suits_table(&op->chain, op->device) ||
        !chain_table_pays(&op->chain, op->device, &plan->program))
        return decline;
    return plan_table(&op->chain, op->device, plan);
}

static Decline pays(const Op *op, const Plan *plan) {
    return plan->chain.lookup.blocks ? DECLINE_NONE
                                     : chain_pays(&op->chain, op->device, &plan->chain);
}

static void describe(const Plan *plan, PlanFields *fields) {
    chain_describe(&plan->chain, fields);
    if (plan->chain.lookup.blocks)
        plan_add_word(fields, "lookup", kernel_names[plan->chain.lookup.kernel]);
}

const Chooser chain_map_chooser = {
    .covers = covers, .plan = plan_chain, .pays = pays, .describe = describe};
