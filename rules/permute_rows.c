/* permute.rows: every input is contiguous or broadcast along the output's contiguous axis. */
#include "rules/arithmetic.h"
#include "rules/permute_shape.h"

static bool has_whole_vectors(const PermuteShape *shape, int operand) {
    const Layout *view = &shape->view[operand];
    return view->stride[shape->inner] == 0 ||
           permute_is_aligned(shape, operand, shape->inner,
                              (int64_t)shape->width * view->element_bytes);
}

Decline permute_rows_choose(const Op *op, Plan *plan) {
    PermuteShape shape;
    Decline decline = permute_shape(op, &shape);
    if (decline || shape.staged)
        return decline ? decline : DECLINE_NO_RULE;

    int64_t length = shape.view[0].size[shape.inner];
    bool ragged = length % shape.width != 0;
    for (int operand = 0; operand < shape.operands; operand++)
        ragged |= !has_whole_vectors(&shape, operand);
    if (ragged && length * PERMUTE_VECTOR_BYTES / shape.width < op->device->permute.min_row_bytes)
        return DECLINE_SHORT_RUNS;

    /* Vectors follow the output's alignment, so a row may begin inside its first one. */
    int64_t lead = has_whole_vectors(&shape, 0) ? 0 : shape.width - 1;
    int64_t row_items = ceil_div(lead + length, shape.width);
    RowsGeometry *rows = &plan->permute.rows;
    int64_t items = row_items * permute_outer_axes(&shape, shape.inner, &rows->outer);
    rows->items = (uint32_t)items;
    rows->row_length = (uint32_t)length;
    rows->row_items = divider_make((uint32_t)row_items);

    int block_items = PERMUTE_THREADS * PERMUTE_ROWS_UNROLL(shape.operands - 1, ragged);
    plan->permute.math = shape.math;
    plan->permute.launch = (KernelLaunch){
        .kernel =
            (ragged ? KERNEL_permute_ragged_copy1 : KERNEL_permute_rows_copy1) + shape.functor,
        .blocks = (uint32_t)ceil_div(items, block_items),
        .threads = PERMUTE_THREADS,
        .early = op->device->permute.launch_early,
    };
    return DECLINE_NONE;
}

void permute_rows_describe(const Plan *plan, PlanFields *fields) {
    const PermutePlan *permute = &plan->permute;
    plan_add_word(fields, "kernel", kernel_names[permute->launch.kernel]);
    plan_add_number(fields, "row_length", permute->rows.row_length);
    plan_add_number(fields, "blocks", permute->launch.blocks);
    plan_add_number(fields, "threads", permute->launch.threads);
}
