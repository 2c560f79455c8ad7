/* reduce.short takes a sum, a mean or a softmax of short, dense rows that joins no chain. It adds
 * in the vendor's order, and so gives the vendor's bits. kernels/chain/short_rows.cu has a picture.
 * The sizes below follow from the design: none has been timed. */
#include "rules/chooser.h"
#include "rules/op/row_order.h"
#include "rules/tensor/arithmetic.h"

enum {
    MOST_COLUMNS = 1024,
    THREAD_ELEMENTS = 64, /* A thread takes at most this many elements of a row. */
    BLOCK_ELEMENTS = 4096 /* A block takes further rounds of rows until it has about this many. */
};

static int64_t columns_of(const ChainOp *chain) {
    return chain->axis[chain->rank - 1].size;
}

static bool is_sum(const ChainOp *chain) {
    return function_is_sum(chain->instruction->function);
}

static bool is_dense(const ChainOp *chain, int operand, bool is_per_row) {
    return chain->axis[1].stride[operand] == !is_per_row &&
           chain->axis[0].stride[operand] == (is_per_row ? 1 : columns_of(chain));
}

static Decline covers(const Op *op) {
    const ChainOp *chain = &op->chain;
    if (chain->tensors || chain->instructions != 1 || chain->inputs != 1 || chain->outputs != 1 ||
        chain->rank != 2 || !function_has_short_rows(chain->instruction->function) ||
        columns_of(chain) > MOST_COLUMNS || chain->order.vector || chain->order.sets ||
        !is_dense(chain, 0, false) || !is_dense(chain, CHAIN_FIRST_OUTPUT, is_sum(chain)))
        return DECLINE_NO_RULE;
    const ChainOperand *input = &chain->operand[0], *output = &chain->operand[CHAIN_FIRST_OUTPUT];
    if (!dtype_is_arithmetic(input->type) || !dtype_is_arithmetic(output->type) ||
        chain->instruction->compute != DTYPE_F32)
        return DECLINE_TYPES;
    if (input->misalignment || (output->misalignment && !is_sum(chain)))
        return DECLINE_MISALIGNED;
    return chain_check(chain);
}

/* A warp's threads fall in different banks if a row's pitch is an odd multiple of its sharers. Rows
 * of whole vectors can be padded to that, by whole quads. Other rows get as many sharers as it
 * takes.
 */
static void share_rows(ShortRowsGeometry *geometry) {
    int64_t columns = geometry->columns.divisor;
    bool may_pad = columns % SHORT_ROWS_WIDTH == 0;
    int64_t sharers = may_pad ? CHAIN_QUAD : columns & -columns;
    while (sharers * THREAD_ELEMENTS < columns)
        sharers *= 2;
    if (may_pad)
        geometry->padding = (uint32_t)((ceil_div(columns, sharers) | 1) * sharers - columns);
    geometry->sharers =
        geometry->order.joins_neighbours ? 1 : (uint32_t)MIN(sharers, 1 << geometry->order.lanes);
}

static Decline plan_short_rows(const Op *op, Plan *any) {
    const ChainOp *chain = &op->chain;
    ShortRowsPlan *plan = &any->short_rows;
    ShortRowsGeometry *geometry = &plan->geometry;
    int64_t columns = columns_of(chain);
    *geometry =
        (ShortRowsGeometry){.rows = (uint32_t)chain->axis[0].size,
                            .columns = divider_make((uint32_t)columns),
                            .order = is_sum(chain) ? chain->order : row_order_of_softmax(columns),
                            .function = chain->instruction->function,
                            .input_type = chain->operand[0].type,
                            .output_type = chain->operand[CHAIN_FIRST_OUTPUT].type};
    share_rows(geometry);
    int64_t round_rows = SHORT_ROWS_THREADS / geometry->sharers;
    int64_t block_rows = round_rows * MAX(BLOCK_ELEMENTS / (round_rows * columns), 1);
    int64_t shared_bytes = block_rows * (columns + geometry->padding) * (int64_t)sizeof(float);
    geometry->block_rows = (uint32_t)block_rows;
    plan->launch = (KernelLaunch){KERNEL_short_rows, (uint32_t)ceil_div(geometry->rows, block_rows),
                                  SHORT_ROWS_THREADS, (uint32_t)shared_bytes};
    return shared_bytes > op->device->chain.most_shared_bytes ? DECLINE_TOO_LARGE : DECLINE_NONE;
}

_Static_assert(SHORT_ROWS_THREADS *THREAD_ELEMENTS / MOST_COLUMNS % SHORT_ROWS_WIDTH == 0,
               "the fewest rows that a block takes are whole vectors");

static void describe(const Plan *any, PlanFields *fields) {
    const ShortRowsPlan *plan = &any->short_rows;
    plan_add_word(fields, "kernel", kernel_names[plan->launch.kernel]);
    plan_add_number(fields, "block_rows", plan->geometry.block_rows);
    plan_add_number(fields, "sharers", plan->geometry.sharers);
    plan_add_number(fields, "blocks", plan->launch.blocks);
    plan_add_number(fields, "shared_bytes", plan->launch.shared_bytes);
}

const Chooser chain_short_rows_chooser = {.covers = covers,
                                          .worth_planning = chooser_large_reduction,
                                          .plan = plan_short_rows,
                                          .describe = describe};
