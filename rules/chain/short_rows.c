/* Plans a sum, a mean or a softmax of short, dense rows that joins no chain.
 * kernels/chain/short_rows.cu has a picture. */
#include "rules/chain/fuse_rows.h"
#include "rules/op/row_order.h"
#include "rules/tensor/arithmetic.h"

enum {
    MOST_COLUMNS = SHORT_ROWS_HELD * CHAIN_WARP,
    SUM_SHARER_BITS = 2,
    SUM_BLOCK_BYTES =
        16 << 10 /* A block of sums takes rounds of rows until it has about this much. */
};

static int64_t columns_of(const ChainOp *chain) {
    return chain->axis[chain->rank - 1].size;
}

static bool is_sum(const ChainOp *chain) {
    return function_is_sum(chain->instruction->function);
}

static bool is_dense(const ChainOp *chain, int operand) {
    bool is_per_row = is_sum(chain) && operand == CHAIN_FIRST_OUTPUT;
    return chain->axis[1].stride[operand] == !is_per_row &&
           chain->axis[0].stride[operand] == (is_per_row ? 1 : columns_of(chain)) &&
           (is_per_row || (!chain->operand[operand].misalignment &&
                           chain->operand[operand].type == chain->operand[0].type));
}

static bool has_few_terms(const ChainOp *chain) {
    int64_t lanes = 1 << chain->order.lanes;
    return !chain->order.vector && !chain->order.sets &&
           columns_of(chain) <= lanes * (lanes < CHAIN_WARP ? 2 : SHORT_ROWS_LANE_TERMS);
}

static Decline covers(const Op *op) {
    const ChainOp *chain = &op->chain;
    const ChainInstruction *only = chain->instruction;
    if (chain->instructions != 1 || chain->outputs != 1 || chain->rank != 2 ||
        !function_has_short_rows(only->function) ||
        chain->inputs != function_info[only->function].inputs || only->input[0] ||
        columns_of(chain) > MOST_COLUMNS || (is_sum(chain) && !has_few_terms(chain)))
        return DECLINE_NO_RULE;
    CHAIN_FOR_OPERANDS (operand, chain)
        if (!is_dense(chain, operand) || !dtype_is_arithmetic(chain->operand[operand].type))
            return DECLINE_NO_RULE;
    return DECLINE_NONE;
}

/* A thread for each long row would meet its neighbours in the banks of shared memory. */
static uint32_t sharer_bits(const ChainOp *chain) {
    if (!is_sum(chain))
        return row_order_bits(ceil_div(columns_of(chain), SHORT_ROWS_HELD), CHAIN_WARP);
    return columns_of(chain) >= CHAIN_WARP && chain->order.lanes >= SUM_SHARER_BITS &&
                   !chain->order.joins_neighbours
               ? SUM_SHARER_BITS
               : 0;
}

static Decline plan_short_rows(const Op *op, Plan *any) {
    static const KernelId sums[] = KERNELS_BY_TYPE(short_sum);
    static const KernelId softmaxes[] = KERNELS_BY_TYPE(short_softmax);
    const ChainOp *chain = &op->chain;
    DType type = chain->operand[0].type;
    uint32_t row_bytes = (uint32_t)(columns_of(chain) * dtype_bytes[type]);
    /* An odd number of vectors spreads neighbouring rows over the banks. */
    bool is_padded = row_bytes % (2 * CHAIN_VECTOR_BYTES) == 0;
    uint32_t pitch = row_bytes + (is_padded ? CHAIN_VECTOR_BYTES : 0);
    uint32_t round_rows = SHORT_ROWS_THREADS >> sharer_bits(chain);
    uint32_t block_rows =
        round_rows * (is_sum(chain) ? MAX(SUM_BLOCK_BYTES / (round_rows * row_bytes), 1) : 1);
    ShortRowsPlan *plan = &any->short_rows;
    plan->geometry =
        (ShortRowsGeometry){(uint32_t)chain->axis[0].size,
                            block_rows,
                            (uint32_t)columns_of(chain),
                            pitch,
                            divider_make(is_padded ? row_bytes / CHAIN_VECTOR_BYTES : INT32_MAX),
                            sharer_bits(chain),
                            chain->order,
                            chain->instruction->function,
                            chain->operand[CHAIN_FIRST_OUTPUT].type};
    plan->launch =
        (KernelLaunch){(is_sum(chain) ? sums : softmaxes)[type],
                       (uint32_t)ceil_div(chain->axis[0].size, block_rows), SHORT_ROWS_THREADS,
                       chain->inputs * block_rows * pitch, op->device->launch_early};
    return DECLINE_NONE;
}

/* The vendor's time goes into its rows and lanes, whether or not those have elements. */
static Decline pays(const Op *op, const Plan *plan) {
    (void)plan;
    const ChainOp *chain = &op->chain;
    const ChainLimits *limits = &op->device->chain;
    if (op_is_small(op, op->device->reduce.size_scale))
        return DECLINE_TOO_SMALL;
    double columns = (double)columns_of(chain);
    double lanes = 1 << row_order_bits(columns_of(chain), MOST_COLUMNS);
    double copy_ps = 1e6 * (double)chain_bytes_moved(chain) /
                     (double)op->device->copy_bytes_per_us / (double)chain->axis[0].size;
    double own_ps =
        MAX(copy_ps / limits->rows_share, is_sum(chain) ? 0 : columns * limits->short_softmax_ps);
    return limits->vendor_row_ps + lanes * limits->vendor_lane_ps > own_ps ? DECLINE_NONE
                                                                           : DECLINE_VENDOR_IS_FAST;
}

static void describe(const Plan *any, PlanFields *fields) {
    const ShortRowsPlan *plan = &any->short_rows;
    plan_add_word(fields, "kernel", kernel_names[plan->launch.kernel]);
    plan_add_number(fields, "block_rows", plan->geometry.block_rows);
    plan_add_number(fields, "sharers", 1 << plan->geometry.sharer_bits);
    plan_add_number(fields, "blocks", plan->launch.blocks);
    plan_add_number(fields, "shared_bytes", plan->launch.shared_bytes);
}

const Chooser short_rows_chooser = {
    .covers = covers, .plan = plan_short_rows, .pays = pays, .describe = describe};
