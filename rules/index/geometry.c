#include "rules/index/geometry.h"

#include "rules/tensor/arithmetic.h"

static const IndexAxis *innermost(const IndexOp *index) {
    return &index->axis[index->rank - 1];
}

static bool has_rows(const IndexOp *index) {
    return innermost(index)->list == 1 && innermost(index)->table == 1 && !innermost(index)->index;
}

Decline index_check(const IndexOp *index) {
    int64_t bytes = dtype_bytes[index->type], elements = 1;
    int rank = index->function == INDEX_ADD_SORTED ? 3 : 2;
    if (index->function != INDEX_GATHER && index->function != INDEX_ADD &&
        (index->rank != rank || !has_rows(index)))
        return DECLINE_OPERANDS;
    if (index->function == INDEX_GATHER ? bytes == 1 : !dtype_is_arithmetic(index->type))
        return DECLINE_TYPES;
    if (index->index_type != DTYPE_I64 &&
        (index->index_type != DTYPE_I32 || index->function == INDEX_ADD_SORTED))
        return DECLINE_TYPES;
    if (index->overlaps)
        return DECLINE_OVERLAP;
    if (index->misalignment % bytes)
        return DECLINE_MISALIGNED;
    for (const IndexAxis *axis = index->axis; axis < index->axis + index->rank; axis++)
        if ((elements *= axis->size) > INT32_MAX ||
            MAX(axis->list, axis->table) > UINT32_MAX / MAX(bytes, 4) ||
            axis->index > UINT32_MAX / 8)
            return DECLINE_TOO_LARGE;
    return index->rows || index_has_segments(index) ? DECLINE_NONE : DECLINE_ARGUMENTS;
}

int index_unit_bytes(const IndexOp *index) {
    int bytes = dtype_bytes[index->type];
    if (!has_rows(index))
        return bytes;
    int64_t distances = innermost(index)->size | index->row_stride;
    for (const IndexAxis *axis = index->axis; axis < innermost(index); axis++)
        distances |= axis->list | axis->table;
    uint64_t all = (uint64_t)distances * (uint64_t)bytes | index->misalignment | 16;
    return (int)(all & -all);
}

/* Partial sums are floats, whatever the table's type. */
void index_fill_geometry(const IndexOp *index, int unit_bytes, IndexGeometry *geometry) {
    uint32_t bytes = (uint32_t)dtype_bytes[index->type],
             index_bytes = (uint32_t)dtype_bytes[index->index_type];
    uint32_t list_bytes = index->function == INDEX_SUM_PARTIALS ? sizeof(float) : bytes;
    *geometry = (IndexGeometry){.items = 1,
                                .axes = (uint32_t)index->rank,
                                .rows = (uint64_t)index->rows,
                                .row_bytes = (uint64_t)index->row_stride * bytes,
                                .table_bytes = (uint64_t)index_table_span(index) * bytes,
                                .index_bytes = index_bytes,
                                .element_bytes = bytes,
                                .wraps = index->wraps,
                                .order = index->order,
                                .is_mean = index->function == INDEX_BAG_MEAN,
                                .terms = (uint32_t)index->terms};
    for (int i = 0; i < index->rank; i++) {
        const IndexAxis *axis = innermost(index) - i;
        uint32_t width = i ? 1 : (uint32_t)unit_bytes / list_bytes;
        geometry->size[i] = divider_make((uint32_t)axis->size / width);
        geometry->list[i] = (uint32_t)axis->list * width * list_bytes;
        geometry->table[i] = (uint32_t)axis->table * width * bytes;
        geometry->index[i] = (uint32_t)axis->index * index_bytes;
        geometry->items *= geometry->size[i].divisor;
    }
}

void index_plan_units(const Op *op, int unit_bytes, int depth, KernelId kernel, IndexPlan *plan) {
    index_fill_geometry(&op->index, unit_bytes, &plan->geometry);
    plan->launch = (KernelLaunch){
        kernel, (uint32_t)ceil_div(plan->geometry.items, (int64_t)INDEX_THREADS * depth),
        INDEX_THREADS, INDEX_SINK_BYTES, op->device->launch_early};
}

void index_describe(const Plan *plan, PlanFields *fields) {
    plan_add_word(fields, "kernel", kernel_names[plan->index.launch.kernel]);
    if (plan->index.geometry.block_rows)
        plan_add_number(fields, "block_rows", plan->index.geometry.block_rows);
    plan_add_number(fields, "blocks", plan->index.launch.blocks);
}
