/* Plans the kernels that apply any filter a piece at a time. */
#include "rules/conv/stencil.h"
#include "rules/tensor/arithmetic.h"

static const Stencil stencils[] = {CONV_PIECE_STENCILS(STENCIL, )};

static bool suits(const Stencil *stencil, const ConvOp *conv) {
    return conv->stride.width == stencil->stride && conv->stride.height <= 2 &&
           (stencil->taps.width == 1 || conv->dilation.width == 1);
}

/* Returns how many tiles cover a plane. */
static int64_t plan_tiles(const ConvOp *conv, ConvGeometry *all) {
    PieceGeometry *geometry = &all->in_pieces;
    bool covers_input = conv->pass == CONV_INPUT_GRADIENT;
    if (covers_input)
        all->origin.width = -(conv->padding.width % conv->stride.width);
    Extent plane = covers_input ? geometry->input : geometry->output;
    bool folds = plane.height == 1;
    int64_t columns = ceil_div(plane.width - all->origin.width,
                               (int64_t)CONV_PIECE_COLUMNS * (folds ? CONV_PIECE_ROWS : 1));
    geometry->row_step =
        folds ? (Extent){0, (int32_t)columns * CONV_PIECE_COLUMNS} : (Extent){1, 0};
    all->column_tiles = divider_make((uint32_t)columns);
    geometry->row_tiles = divider_make((uint32_t)ceil_div(plane.height, CONV_PIECE_ROWS));
    return columns * geometry->row_tiles.divisor;
}

/* A patch goes past its plane by the padding, the taps, and the rest of a tile at stride 2. */
static void find_inner_planes(const ConvOp *conv, PieceGeometry *geometry) {
    enum {
        TILE_REACH = 48
    };
    bool reads_output = conv->pass == CONV_INPUT_GRADIENT;
    Extent plane = reads_output ? geometry->output : geometry->input;
    int64_t rows =
        conv->padding.height + (int64_t)conv->taps.height * conv->dilation.height + TILE_REACH / 2;
    int64_t columns = conv->padding.width +
                      (int64_t)(conv->taps.width + CONV_PIECE_TAPS) * conv->dilation.width +
                      TILE_REACH;
    int64_t margin = ceil_div(rows * plane.width + columns, (int64_t)plane.height * plane.width);
    int64_t planes = conv->images * conv->groups * (reads_output ? conv->multiplier : 1);
    geometry->first_inner_plane = (uint32_t)margin;
    geometry->inner_planes = (uint32_t)MAX(planes - 2 * margin, 0);
}

bool conv_plan_pieces(const ConvOp *conv, ConvPlan *plan, Splitting *splitting) {
    const Stencil *stencil = stencils;
    while (!suits(stencil, conv))
        if (++stencil == stencils + COUNT_OF(stencils))
            return false;
    int64_t channels = plan->geometry.channels.divisor;
    int64_t row_pieces = ceil_div(conv->taps.width, stencil->taps.width);
    PieceGeometry *geometry = &plan->geometry.in_pieces;
    *geometry = (PieceGeometry){conv->input,
                                conv_output(conv),
                                conv->stride,
                                conv->padding,
                                conv->dilation,
                                .groups = divider_make((uint32_t)conv->groups),
                                .multiplier = divider_make((uint32_t)conv->multiplier),
                                .row_pieces = divider_make((uint32_t)row_pieces)};
    int64_t planes = conv->images * (conv->pass == CONV_FORWARD          ? channels
                                     : conv->pass == CONV_INPUT_GRADIENT ? conv->groups
                                                                         : 1);
    geometry->tiles = (uint32_t)(planes * plan_tiles(conv, &plan->geometry));
    find_inner_planes(conv, geometry);
    plan->geometry.pieces = divider_make((uint32_t)(row_pieces * conv->taps.height));
    *splitting = (Splitting){ceil_div(geometry->tiles, WARP_THREADS), WARP_THREADS,
                             channels * plan->geometry.pieces.divisor};
    plan->launch = (KernelLaunch){stencil->kernels[conv->pass][conv->type],
                                  (uint32_t)ceil_div(geometry->tiles, CONV_THREADS), CONV_THREADS};
    return true;
}
