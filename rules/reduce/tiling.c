/* Chooses the tiles and splits of a sum that may be added in any order. */
#include "rules/reduce/tiling.h"

#include "kernels/common/threads.h"
#include "rules/tensor/arithmetic.h"

void tiling_set_tile(const ReduceShape *shape, int64_t tile, Tiling *tiling) {
    int64_t vectors = row_vectors(shape);
    int64_t slabs = axes_elements(&shape->slabs);
    tiling->tile =
        MIN(tile, tiling->boxed ? MIN(vectors, TMA_MAX_BOX / shape->width) : vectors * slabs);
    tiling->vectors = tiling->boxed ? round_up(vectors, tiling->tile) : vectors;
    tiling->tiles = ceil_div(tiling->vectors * slabs, tiling->tile);
}

/* Chooses a block's shape, starting from a tile of `tile` vectors. Lanes are added until the block
 * is full, or until the rows or the GPU have no use for more. A block that is left with few lanes
 * takes a wider tile instead. If one tile holds whole rows, blocks are twice as large, so that the
 * last to finish has fewer partial sums to add. */
static void shape_blocks(const Device *device, const ReduceTuning *tuning, const ReduceShape *shape,
                         int64_t tile, Tiling *tiling) {
    int64_t vectors = row_vectors(shape);
    int64_t slabs = axes_elements(&shape->slabs);
    bool one_tile = tile == vectors * slabs || (tile == vectors && tile > tuning->tile_items);
    int64_t threads = (int64_t)tuning->threads * (one_tile ? 2 : 1);
    int64_t wanted = (int64_t)device->sm_count * tuning->sm_threads / (vectors * slabs);
    int64_t lanes = MIN(MAX(wanted, MAX(REDUCE_MIN_THREADS / tile, 1)),
                        MIN(threads, REDUCE_MAX_THREADS) / tile);
    lanes = MIN(lanes, ceil_div(shape->rows.size, REDUCE_DEPTH));
    tiling_set_tile(shape, tile * MAX(REDUCE_MIN_THREADS / (tile * lanes), 1), tiling);
    tiling->lanes = tiling->boxed ? MIN(lanes, TMA_MAX_BOX / REDUCE_DEPTH) : lanes;
    tiling->plane_steps = ceil_div(shape->rows.size, tiling->lanes * REDUCE_DEPTH);
    tiling->steps = tiling->plane_steps * axes_elements(&shape->planes);
}

/* Splits the rows among enough blocks to fill the GPU once, but not so many that they queue at the
 * tile's counter. If each thread's sum would then be long and round badly, the blocks fill the GPU
 * a whole number of times, since a last wave of a few blocks would take as long as a full one. All
 * splits of a tile take about the same number of steps. */
static void split_rows(const Device *device, const ReduceTuning *tuning, const ReduceShape *shape,
                       Tiling *tiling) {
    int64_t sums_bytes = shape->width * (int64_t)sizeof(float);
    int64_t items = tiling->tiles * tiling->tile;
    int64_t threads = round_up(tiling->tile * tiling->lanes, WARP_THREADS);
    int64_t wave = MAX(device->sm_count * MAX(tuning->sm_threads / threads, 1) / tiling->tiles, 1);
    int64_t needed = ceil_div(tiling->steps, tuning->max_steps);
    int64_t splits = needed > wave ? round_up(needed, wave)
                                   : MAX(needed, MIN(wave, 2 * (int64_t)device->sm_count));
    int64_t room = REDUCE_DEFAULT_SCRATCH / (items * sums_bytes);
    splits = tiling->tiles > REDUCE_MAX_SPLIT_TILES ? 1 : MAX(MIN(splits, room), 1);
    tiling->block_steps = ceil_div(tiling->steps, splits);
    tiling->splits = ceil_div(tiling->steps, tiling->block_steps);
    tiling->shared_bytes = tiling->tile * tiling->lanes * sums_bytes;
    tiling->scratch_bytes = tiling->splits > 1 ? tiling->splits * items * sums_bytes : 0;
}

/* Counts the slabs that lie nearer to each other in memory than any two terms of a sum do. */
static int64_t neighbouring_slabs(const ReduceShape *shape) {
    int64_t nearest_term = shape->rows.source_stride;
    if (shape->planes.count)
        nearest_term = MIN(nearest_term, shape->planes.axis[0].source_stride);
    int64_t slabs = 1;
    for (int i = 0; i < shape->slabs.count; i++)
        if (shape->slabs.axis[i].source_stride < nearest_term)
            slabs *= shape->slabs.axis[i].size;
    return slabs;
}

void tiling_choose_free(const Device *device, const ReduceShape *shape, Tiling *tiling) {
    const ReduceLimits *limits = &device->reduce;
    const ReduceTuning *tuning = tiling->boxed              ? &limits->tma
                                 : vector_bytes(shape) <= 4 ? &limits->scalar
                                                            : &limits->direct;
    int64_t vectors = row_vectors(shape);
    int64_t tile = tuning->tile_items;
    bool whole_rows = shape->fold > 1 || vectors < 2 * tile;
    int64_t items = vectors * axes_elements(&shape->slabs);
    while (tile < MIN(tuning->wide_tile_items, vectors / 2) &&
           items / (2 * tile) >= 3 * (int64_t)device->sm_count / 2)
        tile *= 2;
    /* Narrow loads need every thread, so the last tile must not be left nearly empty. */
    if (tuning == &limits->scalar)
        tile = ceil_div(items, ceil_div(items, tile));
    /* A tile of narrow rows takes neighbouring slabs too, so that a warp uses whole sectors. */
    if (whole_rows) {
        int64_t slabs = tiling->boxed ? 1 : neighbouring_slabs(shape);
        tile = vectors * MAX(MIN(limits->fold_bytes / (vectors * vector_bytes(shape)), slabs), 1);
    }
    shape_blocks(device, tuning, shape, tile, tiling);
    split_rows(device, tuning, shape, tiling);
    if (whole_rows || tiling->splits != 2)
        return;
    /* A tile of half the width gives as many blocks as a split in two, and needs no partial
     * sums. */
    Tiling narrow = *tiling;
    shape_blocks(device, tuning, shape, tile / 2, &narrow);
    split_rows(device, tuning, shape, &narrow);
    if (narrow.splits == 1)
        *tiling = narrow;
}
