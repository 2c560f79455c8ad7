/* permute.rows takes a map in which every input is contiguous or broadcast along the output's
 * contiguous axis. */
#include "kernels/common/threads.h"
#include "rules/chain/fuse_map.h"
#include "rules/map/interpreted.h"
#include "rules/map/shape.h"
#include "rules/tensor/arithmetic.h"

enum {
    LINE_BYTES = 128
};

static bool has_whole_vectors(const MapShape *shape, int operand) {
    const Layout *view = &shape->view[operand];
    return view->stride[shape->inner] == 0 ||
           map_is_aligned(shape, operand, shape->inner,
                          (int64_t)shape->width * view->element_bytes);
}

/* An operand is flat if it is one stretch of memory without gaps, or one element that is broadcast
 * everywhere. */
static bool is_flat(const MapShape *shape, int operand) {
    Layout merged = shape->view[operand];
    layout_merge(&merged, 1);
    return merged.rank <= 1;
}

/* Vectors lie at aligned addresses of the output, so a misaligned row starts partway into its first
 * vector and may need one more. */
static int64_t vectors_for(const MapShape *shape, int64_t elements, bool aligned) {
    return ceil_div(elements + (aligned ? 0 : shape->width - 1), shape->width);
}

static void plan_row_by_row(const MapShape *shape, bool ragged, MapPlan *plan) {
    RowsGeometry *rows = &plan->rows;
    int64_t row_items = vectors_for(shape, rows->row_length, has_whole_vectors(shape, 0));
    rows->items = (uint32_t)(row_items * layout_elements(&shape->view[0]) / rows->row_length);
    rows->per_row = divider_make((uint32_t)row_items);
    int block_items = MAP_THREADS * MAP_ROWS_UNROLL(shape->operands - 1, ragged);
    plan->launch.kernel = ragged ? shape->kernels.ragged_rows : shape->kernels.aligned_rows;
    plan->launch.blocks = (uint32_t)ceil_div(rows->items, block_items);
}

/* The whole output is cut into vectors, which may cross the ends of its short rows. */
static void plan_across_rows(const MapShape *shape, MapPlan *plan) {
    RowsGeometry *rows = &plan->rows;
    const Layout *output = &shape->view[0];
    bool aligned = output->offset % ((int64_t)shape->width * output->element_bytes) == 0;
    rows->elements = (uint32_t)layout_elements(output);
    rows->items = (uint32_t)vectors_for(shape, rows->elements, aligned);
    rows->per_row = divider_make(rows->row_length);
    for (int operand = 1; operand < shape->operands; operand++)
        rows->flat_operands |= (uint32_t)is_flat(shape, operand) << operand;
    plan->launch.kernel = shape->kernels.short_rows;
    plan->launch.blocks = (uint32_t)ceil_div(rows->items, MAP_THREADS);
}

static Decline plan_rows(const Op *op, Plan *plan) {
    if (map_needs_interpreter(&op->map))
        return map_interpreted_plan(op, plan);
    MapShape shape;
    Decline decline = map_shape(op, &shape);
    if (decline || shape.staged)
        return decline ? decline : DECLINE_NO_RULE;
    MapPlan *map = &plan->map;
    int64_t length = shape.view[0].size[shape.inner];
    map->rows.row_length = (uint32_t)length;
    map_outer_axes(&shape, shape.inner, &map->rows.outer);

    const MapLimits *limits = &op->device->map;
    int64_t row_bytes = length * MAP_VECTOR_BYTES / shape.width;
    /* Rows are ragged unless they are whole, aligned vectors in every operand. */
    bool ragged = length % shape.width != 0;
    for (int operand = 0; operand < shape.operands; operand++)
        ragged |= !has_whole_vectors(&shape, operand);
    if (ragged && row_bytes < limits->short_row_bytes && shape.inner > 0 && is_flat(&shape, 0))
        plan_across_rows(&shape, map);
    else if (ragged && row_bytes < limits->min_row_bytes)
        return DECLINE_SHORT_RUNS;
    else
        plan_row_by_row(&shape, ragged, map);

    map->math = shape.math;
    map->launch.threads = MAP_THREADS;
    map->launch.early = op->device->launch_early;
    return DECLINE_NONE;
}

/* The kernel for short rows loads an input that is not flat one element at a time, and its threads
 * are a whole vector apart, where the vendor's are one element apart. Returns how many cache lines
 * those loads touch for each element of the output. */
static double lines_per_element(const MapShape *shape, const RowsGeometry *rows) {
    double thread_rows = (double)shape->width / rows->row_length;
    double lines = 0;
    for (int operand = 1; operand < shape->operands; operand++) {
        double row_lines = (double)rows->outer.axis[0].stride[operand] / LINE_BYTES;
        if (!(rows->flat_operands >> operand & 1))
            lines += MIN(1, thread_rows * MIN(1, row_lines));
    }
    return lines;
}

/* If a warp's threads are a multiple of a cache line apart in an input, all their loads fall in one
 * bank of L1 and take turns. The vendor's threads are closer together, so fewer of them do. */
static bool loads_share_a_bank(const MapShape *shape, const RowsGeometry *rows) {
    if (shape->width % rows->row_length)
        return false;
    for (int operand = 1; operand < shape->operands; operand++) {
        uint64_t apart =
            shape->width / rows->row_length * (uint64_t)rows->outer.axis[0].stride[operand];
        if (apart && apart % LINE_BYTES == 0)
            return true;
    }
    return false;
}

/* A vector that crosses the end of a plane has to find each element of each such input apart, and
 * its whole warp waits for that. Returns how many inputs the mean warp finds in that way. */
static double inputs_found_apart(const MapShape *shape, const RowsGeometry *rows) {
    double plane = (double)rows->outer.axis[0].size.divisor * rows->row_length;
    int inputs = shape->operands - 1 - __builtin_popcount(rows->flat_operands);
    return inputs * MIN(1, WARP_THREADS * shape->width / plane);
}

static Decline pays(const Op *op, const Plan *plan) {
    if (plan->map.is_interpreted)
        return map_interpreted_pays(op, plan);
    MapShape shape;
    map_shape(op, &shape);
    if (plan->map.launch.kernel == shape.kernels.short_rows &&
        (lines_per_element(&shape, &plan->map.rows) > op->device->map.short_row_lines ||
         loads_share_a_bank(&shape, &plan->map.rows) ||
         inputs_found_apart(&shape, &plan->map.rows) > op->device->map.short_row_inputs))
        return DECLINE_SHORT_RUNS;
    return map_rows_are_too_short(op, &shape) ? DECLINE_SHORT_RUNS : DECLINE_NONE;
}

static void describe(const Plan *plan, PlanFields *fields) {
    const MapPlan *map = &plan->map;
    if (map->is_interpreted) {
        chain_describe(&map->chain, fields);
        return;
    }
    plan_add_word(fields, "kernel", kernel_names[map->launch.kernel]);
    plan_add_number(fields, "row_length", map->rows.row_length);
    plan_add_number(fields, "blocks", map->launch.blocks);
    plan_add_number(fields, "threads", map->launch.threads);
}

const Chooser map_rows_chooser = {.covers = map_covers,
                                  .worth_planning = map_worth_planning,
                                  .plan = plan_rows,
                                  .pays = pays,
                                  .describe = describe};
