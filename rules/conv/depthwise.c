/* conv.depthwise loads each element once for all the taps that a thread needs it for. */
#include "rules/chooser.h"
#include "rules/tensor/arithmetic.h"

enum {
    WARP_THREADS = 32,
    BLOCK_WARPS = CONV_THREADS / WARP_THREADS,
    VENDOR_MOST_WARPS = 32 /* The vendor sums each weight with a warp for each image, up to this. */
};

typedef struct {
    Extent taps;
    int32_t stride;
    KernelId kernels[CONV_PASS_COUNT][DTYPE_COUNT];
} Stencil;

#define STENCIL(unused, name, rows, columns, stride)                                               \
    {{rows, columns},                                                                              \
     stride,                                                                                       \
     {KERNELS_BY_TYPE(conv_##name), KERNELS_BY_TYPE(conv_input_##name),                            \
      KERNELS_BY_TYPE(conv_weight_##name)}},

static const Stencil stencils[] = {CONV_STENCILS(STENCIL, )};

static bool is_square(Extent extent, int32_t side) {
    return extent.height == side && extent.width == side;
}

static bool suits(const Stencil *stencil, const ConvOp *conv) {
    if (stencil->taps.height > 1)
        return is_square(conv->taps, stencil->taps.height) &&
               is_square(conv->stride, stencil->stride) && is_square(conv->dilation, 1);
    return conv->stride.width == stencil->stride && conv->stride.height <= 2 &&
           (stencil->taps.width == 1 || conv->dilation.width == 1);
}

/* The kernels work out places in a plane, and a little beyond it, in 32 bits. */
static Decline covers(const Op *op) {
    const ConvOp *conv = &op->conv;
    int64_t rows = conv->input.height + 2L * conv->padding.height + 32;
    int64_t columns = conv->input.width + 2L * conv->padding.width + 64;
    if (!dtype_is_arithmetic(conv->type))
        return DECLINE_TYPES;
    return rows * columns > INT32_MAX / 4 ? DECLINE_TOO_LARGE : DECLINE_NONE;
}

static int32_t origin_of(int32_t padding, const Stencil *stencil) {
    return -((padding + CONV_PHASE(stencil->taps.width, stencil->stride)) % stencil->stride);
}

/* Returns how many tiles cover a plane. */
static int64_t plan_tiles(const ConvOp *conv, const Stencil *stencil, ConvGeometry *geometry) {
    bool is_piece = stencil->taps.height == 1, covers_input = conv->pass == CONV_INPUT_GRADIENT;
    if (covers_input)
        geometry->origin = (Extent){is_piece ? 0 : origin_of(conv->padding.height, stencil),
                                    origin_of(conv->padding.width, stencil)};
    Extent plane = covers_input ? geometry->input : geometry->output;
    int64_t rows = CONV_TILE_ROWS(conv->pass, stencil->taps.height, stencil->stride);
    bool folds = is_piece && plane.height == 1;
    int64_t columns =
        ceil_div(plane.width - geometry->origin.width, CONV_TILE_COLUMNS * (folds ? rows : 1));
    geometry->row_step = folds ? (Extent){0, (int32_t)columns * CONV_TILE_COLUMNS} : (Extent){1, 0};
    geometry->column_tiles = divider_make((uint32_t)columns);
    geometry->row_tiles =
        divider_make((uint32_t)ceil_div(plane.height - geometry->origin.height, rows));
    return columns * geometry->row_tiles.divisor;
}

/* A patch goes past its plane by the padding, the taps, and the rest of a tile at stride 2. */
static void find_inner_planes(const ConvOp *conv, ConvGeometry *geometry) {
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

/* In f32, a lane's running sum shows in the result, so it must be no longer than the vendor's.
 * Otherwise a lane takes several tiles, to pay for the warp's sums at its end. */
static Decline plan_weight_gradient(const Op *op, const Stencil *stencil, ConvPlan *plan) {
    static const KernelId finishes[] = KERNELS_BY_TYPE(conv_finish);
    const ConvOp *conv = &op->conv;
    ConvGeometry *geometry = &plan->geometry;
    int64_t channels = geometry->channels.divisor;
    int64_t row_pieces = ceil_div(conv->taps.width, stencil->taps.width);
    int64_t pieces = row_pieces * ceil_div(conv->taps.height, stencil->taps.height);
    int64_t weights = channels * conv->taps.height * conv->taps.width;
    int64_t rounds = ceil_div(geometry->tiles, WARP_THREADS);
    int64_t splits =
        ceil_div((int64_t)op->device->sm_count * op->device->conv.sm_warps, channels * pieces);
    splits = MIN(splits, ceil_div(rounds, op->device->conv.least_lane_tiles));
    if (conv->type == DTYPE_F32)
        splits = MAX(splits, MIN(rounds, MIN(conv->images, VENDOR_MOST_WARPS)));
    splits = MIN(splits, conv->scratch_bytes / (weights * (int64_t)sizeof(float)));
    if (!splits)
        return DECLINE_SCRATCH_CAP;
    splits = ceil_div(rounds, ceil_div(rounds, splits));
    geometry->splits = divider_make((uint32_t)splits);
    geometry->row_pieces = divider_make((uint32_t)row_pieces);
    geometry->pieces = divider_make((uint32_t)pieces);
    plan->scratch_bytes = splits * weights * (int64_t)sizeof(float);
    plan->launch.blocks = (uint32_t)ceil_div(channels * pieces * splits, BLOCK_WARPS);
    plan->finish = (KernelLaunch){finishes[conv->type], (uint32_t)ceil_div(weights, CONV_THREADS),
                                  CONV_THREADS, 0, op->device->launch_early};
    return DECLINE_NONE;
}

static Decline plan_depthwise(const Op *op, Plan *any) {
    const ConvOp *conv = &op->conv;
    const Stencil *stencil = stencils;
    while (!suits(stencil, conv))
        if (++stencil == stencils + COUNT_OF(stencils))
            return DECLINE_OPERANDS;
    ConvPlan *plan = &any->conv;
    int64_t channels = conv->groups * conv->multiplier;
    plan->geometry = (ConvGeometry){conv->input,
                                    conv_output(conv),
                                    conv->taps,
                                    conv->stride,
                                    conv->padding,
                                    conv->dilation,
                                    .groups = divider_make((uint32_t)conv->groups),
                                    .channels = divider_make((uint32_t)channels),
                                    .multiplier = divider_make((uint32_t)conv->multiplier)};
    int64_t planes = conv->images * (conv->pass == CONV_FORWARD          ? channels
                                     : conv->pass == CONV_INPUT_GRADIENT ? conv->groups
                                                                         : 1);
    int64_t tiles = planes * plan_tiles(conv, stencil, &plan->geometry);
    plan->geometry.tiles = (uint32_t)tiles;
    find_inner_planes(conv, &plan->geometry);
    plan->launch = (KernelLaunch){stencil->kernels[conv->pass][conv->type],
                                  (uint32_t)ceil_div(tiles, CONV_THREADS), CONV_THREADS, 0,
                                  op->device->launch_early};
    return conv->pass == CONV_WEIGHT_GRADIENT ? plan_weight_gradient(op, stencil, plan)
                                              : DECLINE_NONE;
}

/* Most of a tile is wasted on a plane of a few elements. */
static Decline pays(const Op *op, const Plan *plan) {
    Extent plane =
        op->conv.pass == CONV_INPUT_GRADIENT ? op->conv.input : plan->conv.geometry.output;
    return plane.height * plane.width < op->device->conv.least_plane ? DECLINE_VENDOR_IS_FAST
                                                                     : DECLINE_NONE;
}

static void describe(const Plan *plan, PlanFields *fields) {
    plan_add_word(fields, "kernel", kernel_names[plan->conv.launch.kernel]);
    plan_add_number(fields, "blocks", plan->conv.launch.blocks);
    plan_add_number(fields, "scratch_bytes", plan->conv.scratch_bytes);
}

static bool keeps_order(const Op *op, const Plan *plan) {
    (void)plan;
    return op->conv.pass != CONV_WEIGHT_GRADIENT;
}

const Chooser conv_depthwise_chooser = {.covers = covers,
                                        .worth_planning = chooser_large_reduction,
                                        .plan = plan_depthwise,
                                        .pays = pays,
                                        .describe = describe,
                                        .keeps_bits = keeps_order};
