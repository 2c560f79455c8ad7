/* Chooses tiles for sums that keep the vendor's order of addition, and so give its bits. In that
 * order the rows are dealt out to strands, each of which one thread must add up in turn. */
#include "kernels/common/threads.h"
#include "rules/reduce/tiling.h"
#include "rules/tensor/arithmetic.h"

enum {
    AFFINE_USUAL_LANES = 32
};

/* The order fixes the number of threads, and each must take its steps one after another. Too many
 * steps for the size of the sum would make it slow. */
static bool keeps_up(const Op *op, int64_t steps) {
    const OrderLimits *limits = &op->device->reduce.order;
    return steps <= limits->few_steps + op_bytes_moved(op) / limits->step_bytes;
}

/* A block of about `threads` threads works on one group of strands at a time. A group is a whole
 * number of the vendor's blocks. */
static void group_strands(int64_t threads, int64_t most_blocks, Tiling *tiling) {
    int64_t blocks = MIN(MAX(threads / (tiling->tile * tiling->order.lanes), 1), most_blocks);
    tiling->lanes = blocks * tiling->order.lanes;
    tiling->groups = ceil_div(tiling->order.blocks, blocks);
}

/* If the tiles alone fill the GPU, one launch is enough. Otherwise the groups of each tile are
 * split among at least two blocks, and among as many as can run at once. */
static void split_groups(const Op *op, const ReduceTuning *tuning, Tiling *tiling) {
    const Device *device = op->device;
    int64_t tile_threads = (int64_t)device->sm_count * tuning->sm_threads / tiling->tiles;
    group_strands(MIN(tile_threads, REDUCE_ORDERED_THREADS),
                  MIN(tiling->order.lanes, tiling->order.blocks), tiling);
    tiling->splits = 1;
    if ((double)tiling->tiles >= device->sm_count * device->reduce.order.one_launch_tiles &&
        keeps_up(op, tiling->groups * tiling->steps))
        return;
    group_strands(tuning->threads, MAX(tiling->order.blocks / 2, 1), tiling);
    int64_t wave = MAX(tile_threads / (tiling->tile * tiling->lanes), 2);
    tiling->splits = ceil_div(tiling->groups, ceil_div(tiling->groups, wave));
}

bool tiling_choose_ordered(const Op *op, const ReduceShape *shape, Tiling *tiling) {
    const OrderLimits *limits = &op->device->reduce.order;
    const ReduceTuning *tuning = tiling->boxed ? &limits->tma : &limits->direct;
    ReduceOrder order = tiling->order = op->reduce.order;
    if (!order.lanes || order.blocks > (uint32_t)limits->max_blocks || shape->fold > 1 ||
        shape->planes.count || shape->columns.size % shape->width)
        return false;
    /* The vendor deals even a few rows out to a whole warp, and copying that takes four times as
     * long. Only exact mode has no other choice. */
    if (order.lanes >= WARP_THREADS && op->policy.mode != MODE_EXACT &&
        shape->rows.size < (int64_t)order.lanes * order.blocks * REDUCE_DEPTH)
        return false;
    int64_t vectors = row_vectors(shape);
    int64_t tile = tuning->tile_items * REDUCE_VECTOR_BYTES / vector_bytes(shape);
    if (order.blocks == 1)
        tile = MAX(tile, tuning->threads / order.lanes);
    else if (vectors % tile && vectors <= tuning->wide_tile_items)
        tile = vectors;
    tiling_set_tile(shape, MIN(tile, REDUCE_ORDERED_THREADS / order.lanes), tiling);
    tiling->steps = tiling->plane_steps =
        ceil_div(shape->rows.size,
                 (int64_t)order.lanes * order.blocks * REDUCE_ORDERED_DEPTH(vector_bytes(shape)));
    split_groups(op, tuning, tiling);

    bool split = tiling->splits > 1;
    int64_t sums_bytes = tiling->tile * tiling->lanes * shape->width * (int64_t)sizeof(float);
    tiling->block_steps = ceil_div(tiling->groups, tiling->splits) * tiling->steps;
    tiling->shared_bytes = sums_bytes * (order.blocks > 1 && !split ? 2 : 1);
    tiling->scratch_bytes =
        split ? order.blocks * partials_pitch(shape) * (int64_t)sizeof(float) : 0;
    bool lanes_adjoin = order.blocks == 1 && !tiling->boxed && tiling->tile >= vectors &&
                        shape->rows.source_stride == shape->columns.size;
    return MIN(tiling->tile, vectors) * vector_bytes(shape) * (lanes_adjoin ? order.lanes : 1) >=
               limits->tile_bytes &&
           keeps_up(op, tiling->steps) && tiling->scratch_bytes <= op->reduce.scratch_bytes;
}

bool tiling_choose_folded(const Op *op, const ReduceShape *shape, Tiling *tiling) {
    int64_t vectors = row_vectors(shape);
    *tiling = (Tiling){.lanes = 1, .splits = 1, .order = op->reduce.order};
    tiling_set_tile(shape, vectors * MAX(REDUCE_ORDERED_THREADS / vectors, 1), tiling);
    tiling->steps = tiling->plane_steps = tiling->block_steps =
        ceil_div(shape->rows.size, REDUCE_DEPTH);
    tiling->shared_bytes = tiling->tile * shape->width * (int64_t)sizeof(float);
    return vectors <= REDUCE_MAX_THREADS && shape->rows.size >= REDUCE_DEPTH / 2 &&
           keeps_up(op, tiling->steps);
}

void tiling_choose_affine(const Op *op, const ReduceShape *shape, Tiling *tiling) {
    const Device *device = op->device;
    const AffineLimits *limits = &device->reduce.affine;
    tiling->splits = op->reduce.order.lanes ? op->reduce.order.lanes : AFFINE_USUAL_LANES;
    int64_t columns = limits->tile_columns;
    int64_t wide_blocks = shape->columns.size / (2 * columns) * tiling->splits;
    if ((double)wide_blocks >= device->sm_count * limits->wide_sm_blocks)
        columns *= 2;
    tiling->tile = columns / shape->width;
    tiling->vectors = row_vectors(shape);
    tiling->tiles = ceil_div(tiling->vectors, tiling->tile);

    /* A block has a thread for each of its sums, and more while the GPU has room for all blocks. */
    int64_t sums = 2 * columns;
    int64_t room =
        (int64_t)device->sm_count * limits->sm_threads / (tiling->tiles * tiling->splits);
    int64_t threads = MAX(sums, 4 * tiling->tile);
    while (2 * threads <= MIN(room, REDUCE_MAX_THREADS))
        threads *= 2;
    tiling->lanes = threads / tiling->tile;
    int64_t step_rows = tiling->lanes * REDUCE_AFFINE_DEPTH;
    int64_t runs = ceil_div(shape->rows.size, tiling->splits * REDUCE_AFFINE_RUN);
    tiling->steps = tiling->plane_steps = ceil_div(runs * REDUCE_AFFINE_RUN, step_rows);
    tiling->shared_bytes =
        (step_rows + MAX(step_rows, tiling->splits) * sums) * (int64_t)sizeof(float);
    tiling->scratch_bytes =
        tiling->splits > 1 ? tiling->tiles * tiling->splits * sums * (int64_t)sizeof(float) : 0;
}
