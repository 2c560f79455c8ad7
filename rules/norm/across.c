#include "rules/norm/across.h"

#include "rules/tensor/arithmetic.h"

enum {
    BLOCK_THREADS = 256,
    SECTOR_BYTES = 32,    /* Memory is never read in shorter pieces. */
    LONG_TILE_BYTES = 256 /* Columns that are read twice anyway get tiles of this width. */
};

static void set_group(int64_t most_tile, int64_t lanes, AcrossGeometry *geometry) {
    int64_t tiles = ceil_div(geometry->units, most_tile), tile = ceil_div(geometry->units, tiles);
    geometry->tile = divider_make((uint32_t)tile);
    geometry->tiles = divider_make((uint32_t)tiles);
    geometry->lanes = divider_make((uint32_t)(lanes ? lanes : BLOCK_THREADS / tile));
    geometry->block_groups = (uint32_t)MAX(BLOCK_THREADS / (tile * geometry->lanes.divisor), 1);
}

/* Long columns are cut if there are too few of them to fill the GPU. */
static int64_t chunk_length(const Op *op, const AcrossGeometry *geometry, int64_t depth) {
    int64_t groups = (int64_t)geometry->slabs * geometry->tiles.divisor;
    int64_t wanted = (int64_t)op->device->sm_count * op->device->reduce.across_sm_groups;
    int64_t room = op->norm.scratch_bytes / (op->norm.rows * op->norm.inner * 8) - 1;
    int64_t chunks = MAX(MIN(wanted / groups, room), 1);
    return round_up(ceil_div(geometry->length, chunks), geometry->lanes.divisor * depth);
}

/* Long columns would leave a tile of spread units too narrow for a sector. */
static AcrossUnit choose_unit(const Op *op) {
    const NormOp *norm = &op->norm;
    int64_t distances = (norm->inner | norm->pitch | norm->result_pitch) * dtype_bytes[norm->type];
    if ((distances | norm->misalignment) % NORM_VECTOR_BYTES == 0)
        return ACROSS_VECTOR;
    return norm->columns * (norm->backward ? 2 : 1) <= op->device->reduce.across_spread_length &&
                   norm->inner >= (int64_t)SPREAD_COLUMNS * SECTOR_BYTES
               ? ACROSS_SPREAD
               : ACROSS_COLUMN;
}

Decline across_plan(const Op *op, AcrossPlan *plan) {
    static const KernelId forward[ACROSS_UNIT_COUNT][DTYPE_COUNT] = {
        KERNELS_BY_TYPE(across_forward_vectors), KERNELS_BY_TYPE(across_forward_spread),
        KERNELS_BY_TYPE(across_forward)};
    static const KernelId backward[ACROSS_UNIT_COUNT][DTYPE_COUNT] = {
        KERNELS_BY_TYPE(across_backward_vectors), KERNELS_BY_TYPE(across_backward_spread),
        KERNELS_BY_TYPE(across_backward)};
    const NormOp *norm = &op->norm;
    int64_t bytes = dtype_bytes[norm->type];
    if (norm->misalignment % bytes)
        return DECLINE_MISALIGNED;
    if (norm->rows * norm->columns * norm->pitch > INT32_MAX || norm->pitch * bytes > INT32_MAX)
        return DECLINE_TOO_LARGE;
    AcrossUnit kind = choose_unit(op);
    int64_t unit = kind == ACROSS_VECTOR ? NORM_VECTOR_BYTES : bytes, depth = ACROSS_DEPTH(kind);
    int64_t width = kind == ACROSS_SPREAD ? SPREAD_COLUMNS : unit / bytes;
    AcrossGeometry *geometry = &plan->geometry;
    *geometry = (AcrossGeometry){(uint32_t)norm->rows,
                                 (uint32_t)norm->columns,
                                 (uint32_t)norm->inner,
                                 (uint32_t)ceil_div(norm->inner, width),
                                 (uint32_t)(norm->pitch * bytes),
                                 (uint32_t)(norm->result_pitch * bytes),
                                 .chunk_length = (uint32_t)norm->columns,
                                 .is_logarithm = norm->function == NORM_LOG_SOFTMAX};

    /* A tile is as wide as it can be while the group still holds all of its columns. */
    int64_t lanes = ceil_div(norm->columns, depth);
    int64_t threads = BLOCK_THREADS / lanes * unit >=
                              op->device->reduce.across_tile_bytes * (norm->backward ? 2L : 1)
                          ? BLOCK_THREADS
                          : ACROSS_MAX_THREADS;
    if (threads / lanes >= MIN(SECTOR_BYTES / unit, geometry->units)) {
        set_group(threads / lanes, lanes, geometry);
    } else {
        set_group(MIN(LONG_TILE_BYTES / unit, 64), 0, geometry);
        geometry->chunk_length = (uint32_t)chunk_length(op, geometry, depth);
    }
    int64_t chunks = ceil_div(norm->columns, geometry->chunk_length);
    int64_t groups = norm->rows * geometry->tiles.divisor;
    geometry->chunks = divider_make((uint32_t)chunks);
    if (chunks > 1) {
        plan->merging_blocks = (uint32_t)ceil_div(groups, geometry->block_groups);
        plan->scratch_bytes = norm->rows * (chunks + 1) * norm->inner * 2 * (int64_t)sizeof(float);
    }
    threads = (int64_t)geometry->tile.divisor * geometry->lanes.divisor * geometry->block_groups;
    plan->launch = (KernelLaunch){
        (norm->backward ? backward : forward)[kind][norm->type],
        (uint32_t)ceil_div(groups * chunks, geometry->block_groups), (uint32_t)threads,
        (uint32_t)(2 * threads * width) * sizeof(float), op->device->launch_early};
    return DECLINE_NONE;
}

/* A thread that holds a few single elements does little more than the vendor's does. */
Decline across_pays(const Op *op, const AcrossPlan *plan) {
    return plan->geometry.units == op->norm.inner &&
                   op->norm.columns < ACROSS_DEPTH(ACROSS_COLUMN) / 2
               ? DECLINE_VENDOR_IS_FAST
               : DECLINE_NONE;
}

#define IS_THIS_KERNEL(name, ...) plan->across.launch.kernel == KERNEL_##name ||

bool across_is_planned(const Plan *plan) {
    return ACROSS_KERNELS(IS_THIS_KERNEL) false;
}

void across_describe(const AcrossPlan *plan, PlanFields *fields) {
    plan_add_word(fields, "kernel", kernel_names[plan->launch.kernel]);
    plan_add_number(fields, "tile", plan->geometry.tile.divisor);
    plan_add_number(fields, "lanes", plan->geometry.lanes.divisor);
    plan_add_number(fields, "chunks", plan->geometry.chunks.divisor);
    plan_add_number(fields, "blocks", plan->launch.blocks);
    plan_add_number(fields, "scratch_bytes", plan->scratch_bytes);
}
