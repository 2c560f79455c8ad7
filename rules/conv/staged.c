/* Plans the kernels that stage bands of planes in shared memory. */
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

/* Gives the bands their room from `start` on, and returns where it ends. */
static int64_t place_bands(ConvBands *bands, int64_t planes, int64_t bytes, int64_t start) {
    int64_t plane = (int64_t)bands->plane.height * bands->plane.width;
    bands->room = (uint32_t)round_up(start, VECTOR_BYTES);
    return bands->room + ((planes - 1) * plane + MIN(bands->length, plane)) * bytes +
           2L * VECTOR_BYTES;
}

/* A band is some strips of tiles across a plane, or some tiles along a line. This plans a block of
 * at most so many threads, and returns how many of them have a tile in the mean. */
static double plan_block(const Tiling *tiling, int64_t most_threads, ConvPlan *plan) {
    const ConvOp *conv = tiling->conv;
    bool is_line = tiling->stencil->taps.height == 1, sums = conv->pass == CONV_WEIGHT_GRADIENT;
    const Axis *axis = is_line ? &tiling->columns : &tiling->rows;
    int64_t strip_tiles = is_line ? 1 : tiling->columns.count;
    int64_t bands = ceil_div(axis->count, MAX(most_threads / strip_tiles, 1));
    int32_t strips = (int32_t)ceil_div(axis->count, bands);
    int64_t tiles = strips * strip_tiles, planes = conv->groups * (sums ? 1 : conv->images);
    int64_t groups = ceil_div(planes, bands > 1 ? 1 : MAX(most_threads / tiles, 1));
    int64_t block_planes = ceil_div(planes, groups), bytes = dtype_bytes[conv->type];
    int32_t tiled_row = is_line ? 1 : tiling->tiled.width,
            source_row = is_line ? 1 : tiling->source.width;
    StagedGeometry *staged = &plan->geometry.staged;
    *staged = (StagedGeometry){{tiling->tiled, axis->origin * tiled_row,
                                strips * axis->tile * tiled_row, strips * axis->tile * tiled_row},
                               {tiling->source, axis->first * source_row,
                                strips * axis->step * source_row,
                                ((strips - 1) * axis->step + axis->end - axis->first) * source_row},
                               {tiling->rows.anchor, tiling->columns.anchor},
                               divider_make((uint32_t)bands),
                               divider_make((uint32_t)tiles),
                               (uint32_t)block_planes,
                               (uint32_t)conv->images};
    int64_t margin = (conv->padding.width + conv->taps.width + PATCH_SLACK) * bytes;
    int64_t end = place_bands(&staged->source, block_planes, bytes, margin);
    end = place_bands(&staged->tiled, block_planes, bytes, end + margin);
    int64_t warps = ceil_div(block_planes * tiles, CONV_WARP);
    int64_t parts =
        (block_planes + warps) * tiling->stencil->taps.height * tiling->stencil->taps.width;
    plan->launch.blocks = (uint32_t)(groups * bands);
    plan->launch.threads = (uint32_t)(warps * CONV_WARP);
    plan->launch.shared_bytes =
        (uint32_t)MIN(MAX(end, sums * parts * (int64_t)sizeof(float)), INT32_MAX);
    return (double)(planes * axis->count * strip_tiles) / (double)(groups * bands);
}

/* Of the blocks that waste few threads, a small one is best: an SM then has many, which load and
 * compute at different times. Returns 0 if no block fits. */
static int64_t best_threads(const Tiling *tiling, const ConvLimits *limits, ConvPlan *plan) {
    int64_t best = 0;
    double best_use = 0;
    for (int64_t threads = limits->least_threads; threads <= CONV_MOST_STAGED_THREADS;
         threads += CONV_WARP) {
        double use = plan_block(tiling, threads, plan);
        use /= plan->launch.threads;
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
    int64_t threads = best_threads(&tiling, limits, plan);
    if (!threads)
        return false;
    plan_block(&tiling, threads, plan);
    plan->launch.kernel = stencil->kernels[conv->pass][conv->type];
    ConvGeometry *geometry = &plan->geometry;
    geometry->origin = (Extent){tiling.rows.origin, tiling.columns.origin};
    geometry->column_tiles = divider_make((uint32_t)tiling.columns.count);
    geometry->pieces = divider_make((uint32_t)ceil_div(conv->taps.width, stencil->taps.width));
    int64_t bands = geometry->staged.bands.divisor;
    *splitting = (Splitting){conv->images * bands, geometry->staged.band_tiles.divisor,
                             plan->launch.blocks / bands * geometry->pieces.divisor *
                                 (plan->launch.threads / CONV_WARP)};
    return true;
}
