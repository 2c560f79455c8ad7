/* conv.depthwise loads each element once for all the taps that a thread needs it for. */
#include "rules/conv/stencil.h"
#include "rules/tensor/arithmetic.h"

enum {
    VENDOR_MOST_WARPS = 32 /* The vendor sums each weight with a warp for each image, up to this. */
};

/* The kernels work out places in a plane, and a little beyond it, in 32 bits. */
static Decline covers(const Op *op) {
    const ConvOp *conv = &op->conv;
    int64_t rows = conv->input.height + 2L * conv->padding.height + 32;
    int64_t columns = conv->input.width + 2L * conv->padding.width + 64;
    if (!dtype_is_arithmetic(conv->type))
        return DECLINE_TYPES;
    return rows * columns > INT32_MAX / 4 ? DECLINE_TOO_LARGE : DECLINE_NONE;
}

/* In f32, a lane's running sum shows in the result, so it must be no longer than the vendor's.
 * Otherwise a lane takes several tiles, to pay for the sums over lanes at its end. */
static Decline plan_splits(const Op *op, const Splitting *splitting, ConvPlan *plan) {
    static const KernelId finishes[] = KERNELS_BY_TYPE(conv_finish);
    const ConvOp *conv = &op->conv;
    const ConvLimits *limits = &op->device->conv;
    int64_t weights = conv->groups * conv->multiplier * conv->taps.height * conv->taps.width;
    int64_t rounds = splitting->rounds;
    int64_t splits =
        MIN(ceil_div((int64_t)op->device->sm_count * limits->sm_warps, splitting->warps),
            ceil_div(rounds, limits->least_lane_tiles));
    splits = MAX(splits, MIN(rounds, (int64_t)op->device->sm_count * limits->least_sm_warps /
                                         splitting->warps));
    if (conv->type == DTYPE_F32)
        splits =
            MAX(splits, MIN(rounds, ceil_div(MIN(conv->images, VENDOR_MOST_WARPS) * WARP_THREADS,
                                             splitting->lanes)));
    splits = MIN(splits, conv->scratch_bytes / (weights * (int64_t)sizeof(float)));
    if (!splits)
        return DECLINE_SCRATCH_CAP;
    splits = ceil_div(rounds, ceil_div(rounds, splits));
    plan->geometry.splits = divider_make((uint32_t)splits);
    plan->scratch_bytes = splits * weights * (int64_t)sizeof(float);
    plan->launch.blocks =
        (uint32_t)ceil_div(splitting->warps * splits, plan->launch.threads / WARP_THREADS);
    plan->finish =
        (KernelLaunch){finishes[conv->type], (uint32_t)ceil_div(weights, CONV_FINISHED_WEIGHTS),
                       CONV_THREADS, CONV_THREADS * sizeof(double), op->device->launch_early};
    return DECLINE_NONE;
}

static Decline plan_depthwise(const Op *op, Plan *any) {
    const ConvOp *conv = &op->conv;
    ConvPlan *plan = &any->conv;
    plan->geometry.taps = conv->taps;
    plan->geometry.channels = divider_make((uint32_t)(conv->groups * conv->multiplier));
    Splitting splitting;
    if (!conv_plan_staged(conv, &op->device->conv, plan, &splitting) &&
        !conv_plan_pieces(conv, plan, &splitting))
        return DECLINE_OPERANDS;
    plan->launch.early = op->device->launch_early;
    return conv->pass == CONV_WEIGHT_GRADIENT ? plan_splits(op, &splitting, plan) : DECLINE_NONE;
}

/* Most of a tile is wasted on a plane of a few elements. */
static Decline pays(const Op *op, const Plan *plan) {
    const ConvLimits *limits = &op->device->conv;
    Extent plane = op->conv.pass == CONV_INPUT_GRADIENT ? op->conv.input : conv_output(&op->conv);
    int least = plan->conv.launch.shared_bytes ? limits->least_staged_plane : limits->least_plane;
    return plane.height * plane.width < least ? DECLINE_VENDOR_IS_FAST : DECLINE_NONE;
}

static void describe(const Plan *plan, PlanFields *fields) {
    plan_add_word(fields, "kernel", kernel_names[plan->conv.launch.kernel]);
    plan_add_number(fields, "blocks", plan->conv.launch.blocks);
    plan_add_number(fields, "threads", plan->conv.launch.threads);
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
