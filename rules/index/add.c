/* index.add adds a list into rows of a table. It uses atomics where the vendor does. Where the
 * vendor has sorted the indices, it adds in the vendor's order, and so gives the vendor's bits. */
#include "kernels/common/threads.h"
#include "rules/index/geometry.h"
#include "rules/tensor/arithmetic.h"

enum {
    GROUPED_ROW_BYTES = 12,  /* A row takes its two places and a bucket in shared memory. */
    MOST_GROUPED_UNITS = 32, /* A block groups its rows again for each tile of so many units. */
    SEGMENT_BYTES = 16
};

static Decline covers(const Op *op) {
    const IndexOp *index = &op->index;
    if (index->function != INDEX_ADD && !index_has_segments(index))
        return DECLINE_NO_RULE;
    Decline decline = index_check(index);
    if (decline)
        return decline;
    if (index->order == SEGMENT_BY_WARP && index->axis[index->rank - 1].size > 1)
        return DECLINE_OPERANDS;
    Layout list;
    index_list_view(index, &list);
    bool fits = index_table_span(index) < UINT32_MAX &&
                layout_span_bytes(&list) / list.element_bytes < UINT32_MAX;
    return fits ? DECLINE_NONE : DECLINE_TOO_LARGE;
}

static void set_tiles(int64_t most_units, IndexGeometry *geometry) {
    int64_t units = geometry->size[0].divisor, tiles = ceil_div(units, most_units);
    geometry->tiles = divider_make((uint32_t)tiles);
    geometry->tile = divider_make((uint32_t)ceil_div(units, tiles));
}

/* A block takes as many rows as it can group, but not so many that the GPU has too few blocks. */
static void plan_rows(const Op *op, int unit, IndexPlan *plan) {
    static const KernelId vectors[] = KERNELS_BY_TYPE(add_rows16),
                          words[] = KERNELS_BY_TYPE(add_rows4);
    IndexGeometry *geometry = &plan->geometry;
    index_fill_geometry(&op->index, unit, geometry);
    set_tiles(MOST_GROUPED_UNITS, geometry);
    geometry->items /= geometry->size[0].divisor;
    int64_t blocks =
        (int64_t)op->device->sm_count * op->device->index.sm_blocks / geometry->tiles.divisor;
    int64_t least_rows = (int64_t)(INDEX_THREADS / geometry->tile.divisor) * INDEX_IN_FLIGHT;
    int64_t rows = MIN(round_up(ceil_div(geometry->items, MAX(blocks, 1)), least_rows),
                       (int64_t)INDEX_GROUPED_ROWS * INDEX_THREADS);
    geometry->block_rows = (uint32_t)rows;
    plan->launch = (KernelLaunch){
        (unit == 16 ? vectors : words)[op->index.type],
        (uint32_t)ceil_div(geometry->items, rows) * geometry->tiles.divisor, INDEX_THREADS,
        (uint32_t)(rows + 1) * GROUPED_ROW_BYTES, op->device->launch_early};
}

static void plan_atomics(const Op *op, IndexPlan *plan) {
    static const KernelId elements[] = KERNELS_BY_TYPE(add_elements);
    const IndexOp *index = &op->index;
    const IndexAxis *row = &index->axis[index->rank - 1];
    int unit = index_unit_bytes(index);
    if (unit >= 4 && row->list == 1 && row->table == 1 && !row->index)
        return plan_rows(op, unit == 16 ? unit : 4, plan);
    index_plan_units(op, dtype_bytes[index->type], INDEX_IN_FLIGHT, elements[index->type], plan);
}

/* A block takes enough positions to fill its threads if each starts a segment, as each row of the
 * partial sums does. Otherwise it takes more, as long as the GPU has enough blocks. */
static void plan_segments(const Op *op, IndexPlan *plan) {
    static const KernelId sorted_vectors[] = KERNELS_BY_TYPE(add_sorted_vectors),
                          sorted[] = KERNELS_BY_TYPE(add_sorted),
                          partial_vectors[] = KERNELS_BY_TYPE(add_partial_vectors),
                          partials[] = KERNELS_BY_TYPE(add_partials);
    const IndexOp *index = &op->index;
    bool has_partials = index->function == INDEX_SUM_PARTIALS;
    int term_bytes = has_partials ? (int)sizeof(float) : dtype_bytes[index->type];
    bool is_vector = !index->misalignment &&
                     index_unit_bytes(index) >= 16 / term_bytes * dtype_bytes[index->type];
    IndexGeometry *geometry = &plan->geometry;
    index_fill_geometry(index, is_vector ? 16 : term_bytes, geometry);
    set_tiles(INDEX_TILE_BYTES / (is_vector ? 16 : (int)sizeof(float)), geometry);
    geometry->row_threads =
        divider_make((uint32_t)ceil_div(geometry->size[0].divisor, is_vector ? 1 : SPREAD_COLUMNS));
    int64_t least_rows =
        ceil_div((int64_t)INDEX_THREADS * geometry->tiles.divisor, geometry->row_threads.divisor);
    int64_t rows = (int64_t)geometry->items / geometry->size[0].divisor * geometry->tiles.divisor /
                   ((int64_t)op->device->sm_count * op->device->index.sm_blocks);
    geometry->block_rows =
        (uint32_t)MIN(has_partials ? least_rows : MAX(rows, least_rows), INDEX_BLOCK_SEGMENTS);
    geometry->chunks =
        divider_make((uint32_t)ceil_div(geometry->size[1].divisor, geometry->block_rows));
    const KernelId *kernels = has_partials ? (is_vector ? partial_vectors : partials)
                                           : (is_vector ? sorted_vectors : sorted);
    plan->launch = (KernelLaunch){kernels[index->type],
                                  geometry->tiles.divisor * geometry->chunks.divisor *
                                      (has_partials ? 1 : geometry->size[2].divisor),
                                  INDEX_THREADS,
                                  INDEX_SINK_BYTES + INDEX_STAGE_BYTES +
                                      (INDEX_BLOCK_SEGMENTS + 1) * SEGMENT_BYTES,
                                  op->device->launch_early};
}

/* The vendor's time follows the commonest index, which only the device knows. So an op with many
 * indices is taken even if it moves few bytes. Its partial sums are already ten times fewer. */
static Decline worth_planning(const Op *op) {
    const IndexOp *index = &op->index;
    if (index->function == INDEX_SUM_PARTIALS)
        return DECLINE_NONE;
    int64_t indices = index->function == INDEX_ADD_SORTED ? index->axis[1].size : 0;
    return indices >= op->device->index.least_sorted ? DECLINE_NONE : chooser_large_reduction(op);
}

static Decline plan_add(const Op *op, Plan *plan) {
    (index_has_segments(&op->index) ? plan_segments : plan_atomics)(op, &plan->index);
    return DECLINE_NONE;
}

/* A block finds few equal indices in a table that has nearly as many rows as the list. Rows of one
 * vector then gain too little from wide atomics to pay for the search. */
static Decline pays(const Op *op, const Plan *plan) {
    const IndexOp *index = &op->index;
    const IndexGeometry *geometry = &plan->index.geometry;
    const IndexAxis *row = &index->axis[index->rank - 1];
    /* Neighbouring elements of a row have different targets, so there are no terms to join. */
    if (index->function == INDEX_ADD && !geometry->block_rows && !row->index && row->table)
        return DECLINE_VENDOR_IS_FAST;
    bool is_short = index->function == INDEX_ADD && geometry->block_rows &&
                    row->size * dtype_bytes[index->type] <= 16;
    return is_short && geometry->items < index->rows * op->device->index.least_repeats
               ? DECLINE_VENDOR_IS_FAST
               : DECLINE_NONE;
}

static bool keeps_order(const Op *op, const Plan *plan) {
    (void)plan;
    return index_has_segments(&op->index);
}

const Chooser index_add_chooser = {.covers = covers,
                                   .worth_planning = worth_planning,
                                   .plan = plan_add,
                                   .pays = pays,
                                   .describe = index_describe,
                                   .keeps_bits = keeps_order};
