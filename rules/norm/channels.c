/* reduce.batch_norm and reduce.group_norm spread each pass over the whole GPU in 16-byte vectors,
 * however few the channels are. kernels/norm/channels.cuh has a picture. The sizes below follow
 * from the design, and bench/channel_norms.py times them. */
#include "rules/chooser.h"
#include "rules/tensor/arithmetic.h"

enum {
    /* A channel with fewer contiguous vectors shares a mixed tile with its neighbours. */
    LEAST_RUN = 8,
    /* A thread should take this many vectors, so that its start and its end cost little. */
    THREAD_VECTORS = 16,
    /* With fewer than this in a mixed tile, a thread loads more weights than data. */
    LEAST_MIXED_VECTORS = 4,
    MOST_WAVES = 4,
    /* A thread of a tile's last block adds at most this many partial sums. */
    MOST_PARTIALS = 64
};

#define TYPED(function)                                                                            \
    {                                                                                              \
        [DTYPE_F32] = KERNEL_##function##_f32, [DTYPE_F16] = KERNEL_##function##_f16,              \
        [DTYPE_BF16] = KERNEL_##function##_bf16                                                    \
    }

static const KernelId kernels[CHANNEL_PASS_COUNT][DTYPE_COUNT] = {
    [CHANNEL_STATISTICS] = TYPED(channel_statistics),
    [CHANNEL_FORWARD] = TYPED(channel_forward),
    [CHANNEL_SUMS] = TYPED(channel_sums),
    [CHANNEL_INPUT_GRADIENT] = TYPED(channel_input_gradient),
    [CHANNEL_BACKWARD] = TYPED(channel_sums),
};

static int64_t vector_width(const ChannelOp *norm) {
    return CHANNEL_VECTOR_BYTES / dtype_bytes[norm->type];
}

static Decline covers(const ChannelOp *norm, ChannelFunction function) {
    if (norm->function != function)
        return DECLINE_NO_RULE;
    if (!dtype_is_arithmetic(norm->type))
        return DECLINE_TYPES;
    if (norm->overlaps)
        return DECLINE_OVERLAP;
    if (norm->outer * MAX(norm->pitch, norm->result_pitch) > INT32_MAX)
        return DECLINE_TOO_LARGE;
    int64_t lengths = norm->channels * norm->inner | norm->pitch | norm->result_pitch;
    return norm->misalignment || lengths % vector_width(norm) ? DECLINE_MISALIGNED : DECLINE_NONE;
}

static Decline batch_covers(const Op *op) {
    return covers(&op->channels, CHANNEL_BATCH_NORM);
}

static Decline group_covers(const Op *op) {
    return covers(&op->channels, CHANNEL_GROUP_NORM);
}

/* A mixed tile is whole vectors, and a cache line long if the row is. Otherwise a channel gets as
 * many threads as it can keep busy. */
static int64_t choose_group(const ChannelOp *norm, bool is_mixed) {
    int64_t width = vector_width(norm);
    if (is_mixed) {
        int64_t channels = width / gcd(width, norm->inner);
        while (channels * norm->inner < LEAST_RUN * width && channels < norm->channels)
            channels *= 2;
        return CHANNEL_THREADS / channels;
    }
    int64_t group = CHANNEL_THREADS;
    while (group > LEAST_RUN && group * THREAD_VECTORS * width > norm->outer * norm->inner)
        group /= 2;
    return group;
}

/* A wave is as many blocks as the GPU runs at once. Tiles are split until they fill whole waves, as
 * far as that leaves each thread enough to do. */
static int64_t choose_splits(const Op *op, const ChannelGeometry *geometry, int64_t tiles) {
    int64_t walkers = geometry->is_mixed ? CHANNEL_THREADS : geometry->group;
    int64_t wave = (int64_t)op->device->sm_count * CHANNEL_SM_BLOCKS;
    int64_t waves = tiles * geometry->items / (walkers * THREAD_VECTORS * MAX(wave, 1));
    int64_t splits = MIN(MAX(waves, 1), MOST_WAVES) * wave / tiles;
    splits = MIN(splits, geometry->items / (walkers * LEAST_MIXED_VECTORS));
    if (channels_are_summed(&op->channels))
        splits = MIN(splits, (int64_t)geometry->group * MOST_PARTIALS);
    return MAX(splits, geometry->is_mixed ? ceil_div(geometry->run.divisor, CHANNEL_THREADS) : 1);
}

static Decline plan_scratch(const ChannelOp *norm, int64_t tiles, ChannelPlan *plan) {
    const ChannelGeometry *geometry = &plan->geometry;
    int64_t bytes = 0;
    if (channels_are_summed(norm) && geometry->splits > 1) {
        if (tiles > REDUCE_MAX_SPLIT_TILES)
            return DECLINE_TOO_LARGE;
        bytes = tiles * geometry->splits * (CHANNEL_THREADS / geometry->group) * CHANNEL_PAIR_BYTES;
    }
    plan->totals_offset = bytes;
    if (norm->pass == CHANNEL_BACKWARD)
        bytes += 2 * norm->channels * (int64_t)sizeof(float);
    plan->scratch_bytes = bytes;
    return bytes > norm->scratch_bytes ? DECLINE_SCRATCH_CAP : DECLINE_NONE;
}

static Decline plan_channels(const Op *op, Plan *whole) {
    const ChannelOp *norm = &op->channels;
    ChannelPlan *plan = &whole->channels;
    int64_t width = vector_width(norm);
    bool is_mixed = norm->inner % width || norm->inner < LEAST_RUN * width;
    int64_t group = choose_group(norm, is_mixed);
    int64_t tile_channels = CHANNEL_THREADS / group;
    int64_t tiles = ceil_div(norm->channels, tile_channels);
    int64_t run = (is_mixed ? tile_channels : 1) * norm->inner / width;
    ChannelGeometry *geometry = &plan->geometry;
    *geometry = (ChannelGeometry){
        .channels = (uint32_t)norm->channels,
        .terms = (uint32_t)(norm->outer * norm->inner),
        .inner = divider_make((uint32_t)norm->inner),
        .run = divider_make((uint32_t)run),
        .row_vectors = (uint32_t)(norm->channels * norm->inner / width),
        .pitch = (uint32_t)(norm->pitch / width),
        .result_pitch = (uint32_t)(norm->result_pitch / width),
        .items = (uint32_t)(norm->outer * run),
        .group = (uint32_t)group,
        .is_mixed = is_mixed,
        .has_float_weight = norm->has_float_weight,
        .is_frozen = norm->is_frozen,
        .spread = norm->spread,
    };
    int64_t splits = choose_splits(op, geometry, tiles);
    geometry->splits = (uint32_t)splits;
    geometry->stride = (uint32_t)(is_mixed ? splits * CHANNEL_THREADS / run * run : splits * group);
    /* A thread's last loads reach this far past the tile's items, and must still be divided. */
    if (geometry->items + (int64_t)CHANNEL_LOADS * geometry->stride > INT32_MAX)
        return DECLINE_TOO_LARGE;

    uint32_t blocks = (uint32_t)(tiles * splits);
    plan->launch = (KernelLaunch){kernels[norm->pass][norm->type], blocks, CHANNEL_THREADS,
                                  channels_are_summed(norm) ? CHANNEL_SHARED_BYTES : 0};
    if (norm->pass == CHANNEL_BACKWARD)
        plan->input_gradient =
            (KernelLaunch){kernels[CHANNEL_INPUT_GRADIENT][norm->type], blocks, CHANNEL_THREADS};
    return plan_scratch(norm, tiles, plan);
}

static Decline pays(const Op *op, const Plan *plan) {
    (void)op;
    const ChannelGeometry *geometry = &plan->channels.geometry;
    bool is_idle = geometry->is_mixed && geometry->items / geometry->stride < LEAST_MIXED_VECTORS;
    return is_idle ? DECLINE_NO_GAIN : DECLINE_NONE;
}

static void describe(const Plan *whole, PlanFields *fields) {
    const ChannelPlan *plan = &whole->channels;
    plan_add_word(fields, "kernel", kernel_names[plan->launch.kernel]);
    plan_add_number(fields, "launches", 1 + (plan->input_gradient.blocks > 0));
    plan_add_number(fields, "tile_channels", CHANNEL_THREADS / plan->geometry.group);
    plan_add_flag(fields, "mixed", plan->geometry.is_mixed);
    plan_add_number(fields, "splits", plan->geometry.splits);
    plan_add_number(fields, "blocks", plan->launch.blocks);
    plan_add_number(fields, "thread_vectors",
                    ceil_div(plan->geometry.items, plan->geometry.stride));
    plan_add_number(fields, "scratch_bytes", plan->scratch_bytes);
}

#define CHOOSER(own_covers)                                                                        \
    {                                                                                              \
        .covers = (own_covers), .worth_planning = chooser_large_reduction, .plan = plan_channels,  \
        .pays = pays, .describe = describe                                                         \
    }

const Chooser norm_batch_chooser = CHOOSER(batch_covers);
const Chooser norm_group_chooser = CHOOSER(group_covers);
