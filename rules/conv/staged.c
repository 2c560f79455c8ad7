/* Plans the kernels that stage strips of planes in shared memory. */
#include "rules/conv/stencil.h"
#include "rules/tensor/arithmetic.h"

enum {
    VECTOR_BYTES = 16,
    PATCH_SLACK = 48 /* Besides the padding and the taps, a patch can pass its row by this much. */
};

static const Stencil stencils[] = {CONV_STAGED_STENCILS(STENCIL, )};

static bool is_square(Extent extent, int32_t side) {
    return extent.height == side && extent.width == side;
}

static bool suits(const Stencil *stencil, const ConvOp *conv) {
    if (conv->multiplier > 1 || !is_square(conv->stride, stencil->stride) ||
        !is_square(conv->dilation, 1))
        return false;
    if (stencil->taps.height > 1)
        return is_square(conv->taps, stencil->taps.height);
    return conv->input.height == 1 && conv_output(conv).height == 1 && conv->taps.height == 1 &&
           (conv->taps.width <= stencil->taps.width ||
            stencil == stencils + COUNT_OF(stencils) - 1);
}

/* This describes the tiles along one axis. The patch of a tile at place 0 has the source from
 * `first` to before `end`, and a tile's length moves it by `step`. */
typedef struct {
    int32_t tile, count, origin, anchor, first, end, step;
} Axis;

static Axis plan_axis(const ConvOp *conv, int32_t tile, int32_t size, int32_t taps, int32_t padding,
                      int32_t half) {
    int32_t stride = conv->stride.width;
    Axis axis = {tile, .anchor = half - padding, -padding, (tile - 1) * stride + taps - padding,
                 tile * stride};
    if (conv->pass == CONV_INPUT_GRADIENT) {
        axis.origin = -((padding + half) % stride);
        axis.anchor = (padding - half + axis.origin) / stride;
        axis.first = axis.anchor - (taps - 1 - half) / stride;
        axis.end = axis.anchor + (tile - 1 + half) / stride + 1;
        axis.step = tile / stride;
    }
    axis.count = (int32_t)ceil_div(size - axis.origin, tile);
    return axis;
}

typedef struct {
    const ConvOp *conv;
    const Stencil *stencil;
    Extent tiled, source;
    Axis rows, columns;
} Tiling;

static Tiling plan_tiling(const ConvOp *conv, const Stencil *stencil) {
    bool covers_input = conv->pass == CONV_INPUT_GRADIENT;
    int32_t taps = stencil->taps.height;
    Extent tiled = covers_input ? conv->input : conv_output(conv);
    return (Tiling){conv,
                    stencil,
                    tiled,
                    covers_input ? conv_output(conv) : conv->input,
                    plan_axis(conv, CONV_TILE_ROWS(conv->pass, taps, stencil->stride, conv->type),
                              tiled.height, conv->taps.height, conv->padding.height, taps / 2),
                    plan_axis(conv, CONV_TILE_COLUMNS(conv->pass, taps, stencil->stride),
                              tiled.width, conv->taps.width, conv->padding.width, taps / 2)};
}

static bool is_line(const Tiling *tiling) {
    return tiling->stencil->taps.height == 1;
}

static void plan_strips(const Tiling *tiling, StagedGeometry *staged) {
    const Axis *axis = is_line(tiling) ? &tiling->columns : &tiling->rows;
    int32_t tiled_row = is_line(tiling) ? 1 : tiling->tiled.width;
    int32_t source_row = is_line(tiling) ? 1 : tiling->source.width;
    *staged = (StagedGeometry){
        {tiling->tiled, axis->origin * tiled_row, axis->tile * tiled_row, axis->tile * tiled_row},
        {tiling->source, axis->first * source_row, axis->step * source_row,
         (axis->end - axis->first) * source_row},
        {tiling->rows.anchor, tiling->columns.anchor},
        (uint32_t)tiling->conv->images,
        is_line(tiling) ? 1 : (uint32_t)tiling->columns.count,
        .plane_strips = divider_make((uint32_t)axis->count)};
}

/* Gives a block's copy its room from `start` on, and returns where that ends. A plane may have rows
 * that no strip needs, and they are copied whenever a block runs on into the next one. */
static int64_t place_room(const StagedGeometry *staged, int64_t crossings, int64_t bytes,
                          int64_t start, ConvStrips *strips) {
    int64_t plane = (int64_t)strips->plane.height * strips->plane.width;
    int64_t unused = MAX(plane - (int64_t)staged->plane_strips.divisor * strips->step, 0);
    int64_t later_strips = (int64_t)staged->block_strips * staged->block_planes - 1;
    int64_t elements = MIN(later_strips * strips->step + strips->length + crossings * unused,
                           (crossings + 1) * plane);
    strips->room = (uint32_t)round_up(start, VECTOR_BYTES);
    return strips->room + elements * bytes + 2L * VECTOR_BYTES;
}

/* Returns how many blocks one image takes for a weight's gradient, and all of them otherwise. */
static int64_t share_strips(const ConvOp *conv, int64_t most_strips, StagedGeometry *staged) {
    int64_t strips = staged->plane_strips.divisor;
    if (conv->pass != CONV_WEIGHT_GRADIENT) {
        staged->block_strips = (uint32_t)most_strips;
        staged->block_planes = 1;
        staged->plane_threads = divider_make((uint32_t)strips * staged->strip_tiles);
        return ceil_div(conv->images * conv->groups * strips, most_strips);
    }
    int64_t bands = ceil_div(strips, most_strips),
            groups = ceil_div(conv->groups, MAX(most_strips / strips, 1));
    staged->bands = divider_make((uint32_t)bands);
    staged->block_strips = (uint32_t)ceil_div(strips, bands);
    staged->block_planes = (uint32_t)ceil_div(conv->groups, groups);
    staged->plane_threads = divider_make(staged->block_strips * staged->strip_tiles);
    return groups * bands;
}

/* Plans a block of at most so many threads, and returns the share of them that have a tile. */
static double plan_block(const Tiling *tiling, int64_t most_threads, ConvPlan *plan) {
    const ConvOp *conv = tiling->conv;
    StagedGeometry *staged = &plan->geometry.staged;
    bool sums = conv->pass == CONV_WEIGHT_GRADIENT;
    int64_t blocks = share_strips(conv, MAX(most_threads / staged->strip_tiles, 1), staged);
    int64_t crossings = sums ? staged->block_planes - 1
                             : ceil_div(staged->block_strips - 1, staged->plane_strips.divisor);
    int64_t bytes = dtype_bytes[conv->type],
            margin = (conv->padding.width + conv->taps.width + PATCH_SLACK) * bytes;
    int64_t end = place_room(staged, crossings, bytes, margin, &staged->source);
    end = place_room(staged, crossings, bytes, end + margin, &staged->tiled);
    int64_t warps = ceil_div(
        (int64_t)staged->block_planes * staged->block_strips * staged->strip_tiles, WARP_THREADS);
    int64_t parts =
        (staged->block_planes + warps) * tiling->stencil->taps.height * tiling->stencil->taps.width;
    plan->launch.blocks = (uint32_t)blocks;
    plan->launch.threads = (uint32_t)(warps * WARP_THREADS);
    plan->launch.shared_bytes =
        (uint32_t)MIN(MAX(end, sums * parts * (int64_t)sizeof(float)), INT32_MAX);
    int64_t planes = conv->groups * (sums ? 1 : conv->images);
    return (double)(planes * staged->plane_strips.divisor * staged->strip_tiles) /
           (double)(blocks * warps * WARP_THREADS);
}

/* Of the blocks that waste few threads, a small one is best: an SM then has many, which load and
 * compute at different times. Returns 0 if no block fits. */
static int64_t best_threads(const Tiling *tiling, const ConvLimits *limits, ConvPlan *plan) {
    int64_t best = 0;
    double best_use = 0;
    for (int64_t threads = limits->least_threads; threads <= CONV_MOST_STAGED_THREADS;
         threads += WARP_THREADS) {
        double use = plan_block(tiling, threads, plan);
        if (plan->launch.threads <= threads &&
            plan->launch.shared_bytes <= (uint32_t)limits->most_shared_bytes &&
            use > best_use * limits->larger_block_gain) {
            best = threads;
            best_use = use;
        }
    }
    return best;
}

bool conv_plan_staged(const ConvOp *conv, const ConvLimits *limits, ConvPlan *plan,
                      Splitting *splitting) {
    const Stencil *stencil = stencils;
    while (!suits(stencil, conv))
        if (++stencil == stencils + COUNT_OF(stencils))
            return false;
    Tiling tiling = plan_tiling(conv, stencil);
    plan_strips(&tiling, &plan->geometry.staged);
    int64_t threads = best_threads(&tiling, limits, plan);
    if (!threads)
        return false;
    plan_block(&tiling, threads, plan);
    plan->launch.kernel = stencil->kernels[conv->pass][conv->type];
    ConvGeometry *geometry = &plan->geometry;
    geometry->origin = (Extent){tiling.rows.origin, tiling.columns.origin};
    geometry->column_tiles = divider_make((uint32_t)tiling.columns.count);
    geometry->pieces = divider_make((uint32_t)ceil_div(conv->taps.width, stencil->taps.width));
    if (conv->pass != CONV_WEIGHT_GRADIENT)
        return true;
    int64_t bands = geometry->staged.bands.divisor;
    *splitting = (Splitting){conv->images * bands, geometry->staged.plane_threads.divisor,
                             plan->launch.blocks / bands * geometry->pieces.divisor *
                                 (plan->launch.threads / WARP_THREADS)};
    return true;
}
