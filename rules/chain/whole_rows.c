/* Plans the interpreter of kernels/chain/rows.cu, whose blocks hold whole rows. */
#include "rules/chain/cost.h"
#include "rules/chain/fuse_map.h"
#include "rules/chain/fuse_rows.h"
#include "rules/chain/program.h"
#include "rules/op/row_order.h"
#include "rules/op/step.h"
#include "rules/tensor/arithmetic.h"

enum {
    BANKS = 32,
    /* A block of short rows has about this many threads. Small blocks wait less at barriers. */
    LEAST_THREADS = 96,
    MOST_THREADS = 320
};

_Static_assert(STEP_MAX_COLUMNS == CHAIN_ROW_THREADS * CHAIN_FEW_QUADS * CHAIN_QUAD,
               "a block holds any row");

static bool is_norm(Function function) {
    return function >= FUNCTION_RMS_NORM && function <= FUNCTION_AFFINE_LAYER_NORM;
}

static bool reads_statistic(const ChainOp *chain, const ChainInstruction *instruction) {
    for (int i = 0; i < function_info[instruction->function].inputs; i++) {
        int made_by = instruction->input[i] - CHAIN_FIRST_RESULT;
        if (made_by >= 0 && function_is_statistic(chain->instruction[made_by].function))
            return true;
    }
    return false;
}

/* Says how many elements the function takes from a row at once. */
static int vector_of(const ChainOp *chain, Function function) {
    if (function_is_sum(function))
        return 1 << chain->order.vector;
    return function_takes_rows(function) && function >= FUNCTION_RMS_NORM ? NORM_WIDTH : 1;
}

/* A roll changes how its input is loaded, so that input must be in memory and have no other reader.
 */
static bool misreads_roll(const ChainOp *chain, const ChainInstruction *instruction) {
    bool rolls = instruction->function == FUNCTION_ROLL;
    for (int i = 0; i < function_info[instruction->function].inputs; i++)
        if (chain_is_rolled(chain, instruction->input[i]) != rolls ||
            (rolls && (!dtype_is_arithmetic(chain_value_type(chain, instruction->input[i])) ||
                       chain_is_per_row(chain, instruction->input[i]))))
            return true;
    return false;
}

static Decline check_instructions(const ChainOp *chain) {
    if (chain_count(chain, FUNCTION_KEEP, FUNCTION_KEEP) > 1 ||
        chain_count(chain, FUNCTION_ROLL, FUNCTION_ROLL) > 1)
        return DECLINE_OPERANDS;
    bool follows_norm = false;
    for (int i = 0; i < chain->instructions; i++) {
        const ChainInstruction *instruction = &chain->instruction[i];
        follows_norm = is_norm(instruction->function) ||
                       (follows_norm && function_is_statistic(instruction->function));
        if (misreads_roll(chain, instruction) || reads_statistic(chain, instruction) ||
            (function_is_statistic(instruction->function) &&
             (!follows_norm || instruction->type != DTYPE_F32)))
            return DECLINE_OPERANDS;
        if (chain->axis[chain->rank - 1].size % vector_of(chain, instruction->function))
            return DECLINE_MISALIGNED;
    }
    return DECLINE_NONE;
}

static Decline covers(const Op *op) {
    const ChainOp *chain = &op->chain;
    if (chain_has_rows(chain) && chain->axis[chain->rank - 1].size > STEP_MAX_COLUMNS)
        return DECLINE_TOO_LARGE;
    return check_instructions(chain);
}

static uint32_t whole_warps(uint32_t threads) {
    return (uint32_t)round_up(threads, CHAIN_WARP);
}

/* Takes the number of rows that leaves the smallest share of a block idle. */
static uint32_t rows_in_block(uint32_t row_threads) {
    uint32_t best = (uint32_t)ceil_div(LEAST_THREADS, row_threads);
    for (uint32_t rows = best + 1; rows * row_threads <= MOST_THREADS; rows++)
        if (rows * whole_warps(best * row_threads) > best * whole_warps(rows * row_threads))
            best = rows;
    return best;
}

/* The vendor gives a norm four warps. The pitch puts the writes of neighbouring rows' threads in
 * different banks. */
static ChainStage stage_for(const ChainOp *chain, const ChainPlan *plan) {
    const ChainGeometry *geometry = &plan->geometry;
    uint32_t row_threads = geometry->lanes_x.divisor;
    uint32_t rows = rows_in_block(row_threads);
    uint32_t floats = row_threads * (uint32_t)plan->quads * CHAIN_QUAD;
    uint32_t padding = (row_threads * geometry->lane_step.x - floats) % BANKS;
    int64_t norm_sets = ceil_div(geometry->size.x, (int64_t)NORM_WIDTH * CHAIN_WARP);
    return (ChainStage){
        .busy_threads = rows * row_threads,
        .rows = rows,
        .pitch = floats + (uint32_t)round_up(padding, CHAIN_QUAD),
        .sum = chain->order,
        .softmax = row_order_of_softmax(geometry->size.x),
        .norm = {.lanes = row_order_bits(CHAIN_WARP, CHAIN_WARP),
                 .sets = row_order_bits(norm_sets, CHAIN_NORM_SETS)},
        .maximum = {.lanes = row_order_bits(row_threads, CHAIN_WARP)},
    };
}

static uint32_t stage_bytes(const ChainStage *stage) {
    uint32_t totals = MAX(1U << stage->sum.sets, (uint32_t)CHAIN_TOTAL_FLOATS << stage->norm.sets);
    return stage->rows * (stage->pitch + 1 + totals) * (uint32_t)sizeof(float);
}

static Decline plan_with(const Op *op, int quads, ChainPlan *plan) {
    Decline decline = chain_plan_launch(&op->chain, op->device, quads, plan);
    if (decline)
        return decline;
    bool is_large = quads == CHAIN_MANY_QUADS;
    KernelLaunch *launch = &plan->launch;
    ChainStage *stage = &plan->geometry.stage;
    launch->kernel = is_large ? KERNEL_chain_rows_large : KERNEL_chain_rows;
    stage->busy_threads = launch->threads;
    if (!chain_has_rows(&op->chain))
        return DECLINE_NONE;
    *stage = stage_for(&op->chain, plan);
    launch->threads = whole_warps(stage->busy_threads);
    launch->blocks = (uint32_t)ceil_div(plan->geometry.threads, stage->busy_threads);
    stage->first_byte = launch->threads * plan->program.units * (uint32_t)CHAIN_UNIT_BYTES(quads);
    launch->shared_bytes = stage->first_byte + stage_bytes(stage);
    bool fits = launch->shared_bytes <= (uint32_t)op->device->chain.most_shared_bytes &&
                launch->threads <= (is_large ? CHAIN_LARGE_ROW_THREADS : CHAIN_ROW_THREADS);
    return fits ? DECLINE_NONE : DECLINE_TOO_LARGE;
}

static Decline plan_rows(const Op *op, Plan *any) {
    ChainPlan *plan = &any->chain;
    Decline decline = chain_compile(&op->chain, &plan->program);
    if (decline)
        return decline;
    int64_t columns = op->chain.axis[op->chain.rank - 1].size;
    bool fills_threads =
        round_up(columns, (int64_t)CHAIN_MANY_QUADS * CHAIN_QUAD) < columns + columns / 8;
    bool is_long = !chain_has_rows(&op->chain) || columns > op->device->chain.large_row_columns;
    bool is_large =
        fills_threads && is_long && chain_wants_many_quads(&op->chain, op->device, &plan->program);
    return is_large && !plan_with(op, CHAIN_MANY_QUADS, plan)
               ? DECLINE_NONE
               : plan_with(op, CHAIN_FEW_QUADS, plan);
}

static Decline pays(const Op *op, const Plan *plan) {
    const ChainOp *chain = &op->chain;
    /* A lone launch gains only if it is a group norm's gradient, which index arithmetic slows. */
    if (chain_launches(chain) == 1 && chain->instruction->function != FUNCTION_GROUP_GRADIENT)
        return DECLINE_VENDOR_IS_FAST;
    return chain_pays(chain, op->device, &plan->chain);
}

static void describe(const Plan *plan, PlanFields *fields) {
    chain_describe(&plan->chain, fields);
}

const Chooser whole_rows_chooser = {
    .covers = covers, .plan = plan_rows, .pays = pays, .describe = describe};
