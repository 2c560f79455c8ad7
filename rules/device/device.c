/* The table of devices, and the thresholds that were set by hand, each with its measurement. */
#include "rules/device/device.h"

#include "shim/text.h"

#include <string.h>

#define KIB ((int64_t)1 << 10)
#define MIB (KIB * KIB)

/* These rules won in bench/ on an architecture. A card's file adds those that `make fit` times. */
#define MEASURED_BY_BENCHMARKS(capability) ((capability) == 90 ? HOPPER_MEASURED : 0)
#define HOPPER_MEASURED                                                                            \
    (RULE_BIT(RULE_MATMUL_FOLD) | RULE_BIT(RULE_MATMUL_PAD) | RULE_BIT(RULE_REDUCE_NORM) |         \
     RULE_BIT(RULE_REDUCE_SOFTMAX) | RULE_BIT(RULE_PERMUTE_ROWS) | RULE_BIT(RULE_PERMUTE_GATHER) | \
     RULE_BIT(RULE_PERMUTE_TRANS) | RULE_BIT(RULE_LAUNCH_QUEUE) | RULE_BIT(RULE_FUSE_MAP) |        \
     RULE_BIT(RULE_FUSE_ROWS) | RULE_BIT(RULE_FUSE_FOREACH) | RULE_BIT(RULE_REDUCE_BATCH_NORM) |   \
     RULE_BIT(RULE_REDUCE_GROUP_NORM) | RULE_BIT(RULE_INDEX_GATHER) | RULE_BIT(RULE_INDEX_ADD) |   \
     RULE_BIT(RULE_CONV_DEPTHWISE) | RULE_BIT(RULE_MATMUL_SMALL))

/* These come from 16 tilings of 30 sums, and 2,160 random sums, on an H100. Keeping the vendor's
 * order costs 5% in the mean. It costs 6 us where 2,112 of the vendor's blocks fill the GPU. */
#define HOPPER_ORDER                                                                               \
    {                                                                                              \
        .tma = {128, .tile_items = 16, .wide_tile_items = 32, .sm_threads = 512},                  \
        .direct = {128, .tile_items = 16, .wide_tile_items = 64, .sm_threads = 512},               \
        .partials_bytes = 32 * KIB, .one_launch_tiles = 0.95, .tma_row_fill = 0.8,                 \
        .tma_lane_fill = 0.98, .tile_bytes = 128, .few_steps = 4, .step_bytes = 3584 * KIB,        \
        .max_blocks = 2176,                                                                        \
    }

/* These come from 7 tilings of 16 shapes, and 330 random shapes, on an H100. On the shapes that are
 * left to the vendor, Shunt ran at 0.7 to 1.2 times its speed. */
#define HOPPER_AFFINE                                                                              \
    {                                                                                              \
        .tile_columns = 32, .wide_sm_blocks = 2.5, .sm_threads = 512, .wide_columns = 2112,        \
        .wide_misaligned_columns = 1280, .wide_bytes = 6 * KIB, .rows_per_column = 2               \
    }

/* These come from sweeps of tilings over 34 shapes on an H200. TMA is level with plain loads, or up
 * to 4% ahead, once a block takes two steps. On an H100, a norm's input gradient is level with the
 * vendor's from 384 to 768 floats, and norms of 1,000 to 2,000 rows of 2,100 to 2,500 elements lose
 * up to 8%. `reordering_speedup` is no measurement: it is the price that is put on other bits. */
#define HOPPER_REDUCE                                                                              \
    {                                                                                              \
        .tma_min_steps = 2, .tma_stages = 2, .fold_bytes = 128,                                    \
        .tma = {128, .tile_items = 8, .wide_tile_items = 32, .sm_threads = 256, .max_steps = 64},  \
        .direct = {256, .tile_items = 16, .wide_tile_items = 32, .sm_threads = 512,                \
                   .max_steps = 64},                                                               \
        .scalar = {256, .tile_items = 64, .wide_tile_items = 128, .sm_threads = 1536,              \
                   .max_steps = 64},                                                               \
        .order = HOPPER_ORDER, .affine = HOPPER_AFFINE, .across_sm_groups = 12,                    \
        .across_spread_length = 64, .across_tile_bytes = 64, .least_long_rows = 4096,              \
        .reordering_speedup = 1.12, .fast_backward_columns = {.from = 352, .below = 1024},         \
        .softmax = {                                                                               \
            {16 * KIB, 256, 48 * KIB}, {48 * KIB, 512, 96 * KIB}, {128 * KIB, 1024, 160 * KIB}},   \
    }

#define ASCEND_ADVISED                                                                             \
    (RULE_BIT(RULE_PERMUTE_GATHER) | RULE_BIT(RULE_PERMUTE_TRANS) | RULE_BIT(RULE_LAUNCH_QUEUE) |  \
     RULE_BIT(RULE_FUSE_MAP) | RULE_BIT(RULE_FUSE_ROWS) | RULE_BIT(RULE_FUSE_FOREACH))

/* These come from sweeps of 136 ops on an H200, most of them moving 64 MB. The figures are shares
 * of a device copy's speed. Gates of 128 and 256 bytes give 91 and 92% in the mean, and tiles of 8,
 * 12 and 16 KB 90, 92 and 91%. Misaligned output rows of 392 bytes reach 86% gathered and 70%
 * transposed. TMA adds 3 to 7% on most runs of 192 bytes or more, and loses up to 8% on runs of
 * 128.
 *
 * The last six limits come from 26,000 ops of bench/random_ops.py on an H100. Short of them, ops
 * took up to 4.2 times the vendor's time, and about as long as the vendor's in the mean. */
#define HOPPER_MAP                                                                                 \
    {                                                                                              \
        .gate_bytes = 256, .ragged_gate_bytes = 512, .tile_bytes = 12 * KIB,                       \
        .trans_run_bytes = 256, .trans_max_chunk = 128, .min_tile_bytes = 1024,                    \
        .min_row_bytes = 32, .short_row_bytes = 256, .tma_run_bytes = 160, .piece_scale = 1,       \
        .piece_run_bytes = 32, .clipped_row_bytes = 160, .piece_row_bytes = 64,                    \
        .clipped_piece_elements = 64, .short_row_lines = 1.25, .short_row_inputs = 1.5,            \
        .hot_bytes = 16 * KIB, .block_elements = 232, .one_input_fill = 0.35,                      \
        .many_inputs_fill = 0.7, .many_inputs_vectors = 0.8,                                       \
    }

/* These come from timing 150 chains with four and with eight quads on an H100. Where instructions
 * are the limit, eight are up to 15% faster, and elsewhere up to 17% slower. The vendor's time is
 * that of an f32 product with a column, in a training step.
 *
 * The five from `stage_ps` decide which chains of rows are fused, and were checked against
 * bench/chains.py on an H200. They give too short a time, as the cost of the vendor's norms and
 * softmaxes does. Its sums run at the speed of memory, and `sum_ps` makes up for that. `round_us`
 * and the last three are estimates that were not fitted. */
#define HOPPER_CHAIN                                                                               \
    {                                                                                              \
        .large_sm_elements = 16384, .block_shared_bytes = 32 * KIB, .turn_ps = 0.1,                \
        .long_function_ps = 0.6, .vector_ps = 0.15, .element_ps = 0.55, .scattered_ps = 2,         \
        .vendor_ps = 0.7, .launch_us = 1.5, .start_us = 0.7, .most_shared_bytes = 160 * KIB,       \
        .stage_ps = 0.25, .sum_ps = 0.4, .lane_ps = 1.2, .draw_ps = 0.6, .rows_share = 0.85,       \
        .round_us = 2, .large_row_columns = 4096, .vendor_row_ps = 25, .vendor_lane_ps = 1.4,      \
        .short_softmax_ps = 1.1, .table_us = 11                                                    \
    }

#define HOPPER_INDEX                                                                               \
    {                                                                                              \
        .block_row_bytes = 2048, .sm_blocks = 8, .least_sorted = 4096, .least_repeats = 4,         \
        .long_bag_row = 24                                                                         \
    }

/* These come from six settings over 68 ops on an H200. Piece by piece, results of 4x4 at stride 2
 * took up to 1.22 times as long as the vendor's. */
#define HOPPER_CONV                                                                                \
    {                                                                                              \
        .least_plane = 25, .least_staged_plane = 16, .least_threads = 128,                         \
        .most_shared_bytes = 96 * KIB, .larger_block_gain = 1.08, .sm_warps = 64,                  \
        .least_sm_warps = 32, .least_lane_tiles = 4                                                \
    }

/* These come from six settings over 57 ops on an H200. In tiles, matrices that are aligned to 2
 * bytes took up to 1.4 times as long as the vendor's, and those with a k of 512 about as long. */
#define HOPPER_PRODUCT                                                                             \
    {                                                                                              \
        .size_scale = 8, .stage_bytes = 28 * KIB, .most_stage_bytes = 96 * KIB,                    \
        .least_tile_unit = 8, .most_tile_k = 256, .most_in_place_products = 320,                   \
        .most_in_place_pitch = 4 * KIB                                                             \
    }

#define HOPPER_TILING_GATES                                                                        \
    { .least_outputs = 128 * 96, .least_k = 256, .least_us = 14, .least_gain_us = 0.5 }

/* These were measured inside training jobs on an H100's host. A tight loop takes half as long. */
#define HOPPER_HOST_COSTS                                                                          \
    { .product_us = 25, .launch_us = 8, .plan_us = 84, .step_plan_us = 7, .load_us = 3000 }

/* These were measured on an H200 with cuBLAS 13.1. The rates are those of 4096 cubed, and of
 * 8192x4096 by 16 columns. L2's speed is that of batches of 4 to 256 that share a weight of 2 to
 * 64 MB. Skewed, 32768x768x30522 took 2.55 ms with rows aligned to 16 bytes, 2.18 ms with 32 and
 * 2.46 ms with 64. Padding a batch of 1536 outputs with rows of 208 bytes took twice as long as
 * copying as many bytes. */
#define HOPPER_MATMUL_LIMITS                                                                       \
    {                                                                                              \
        .tiling = HOPPER_TILING_GATES, .rate = {{780e6, 0.95}, {270e6, 0.5}, {125e6, 0.26},        \
                                                {340e6, 0.85}, {125e6, 0.6}, {50e6, 0.7}},         \
        .l2_bytes_per_us = 10e6, .row_bytes = 200, .launch_us = 5, .staged_time_share = 0.85,      \
        .common_slowdown = 1.75, .host = HOPPER_HOST_COSTS, .skew_bytes = 32,                      \
        .skew_min_rows = 512,                                                                      \
    }

/* These come from 3,000 folds of bench/random_ops.py on an H100, with cuBLAS 13.1. None that passes
 * is slower than the batch. Of the others, one in four takes 1.1 to 5 times as long. */
#define HOPPER_FOLD                                                                                \
    { .tile_side = 8, .least_gain_us = 7, .margin = 1.1 }

/* Every CUDA card starts from these. Launching early saves 1 to 2 us a call. */
#define CUDA_THRESHOLDS                                                                            \
    .vendor = VENDOR_CUDA, .min_bytes = 1024 * KIB, .launch_early = true, .map = HOPPER_MAP,       \
    .chain = HOPPER_CHAIN, .index = HOPPER_INDEX, .product = HOPPER_PRODUCT, .conv = HOPPER_CONV,  \
    .reduce = HOPPER_REDUCE, .fold = HOPPER_FOLD, .matmul = HOPPER_MATMUL_LIMITS

/* A card's file may include another's, and then sets some of its numbers again. */
#pragma GCC diagnostic ignored "-Woverride-init"

const Device devices[] = {
/* The build writes a row for each file in rules/device/ that ends in .inc. */
#include "cards.inc"

    /* These are Tenstorrent's figures, fitted on about 4,600 measurements on a Blackhole Galaxy. */
    {.name = "blackhole",
     .vendor = VENDOR_TENSTORRENT,
     .foreign = ~RULE_BIT(RULE_AGMM_BLOCKS),
     .agmm = {.grid = {12, 10},
              .max_extent = 1 << 24,
              .l1_kib = 1400,
              .short_m_tiles = 20,
              .long_n_tiles = 100,
              .wide_preference = 1.02,
              .wide_preference_swiglu = 1.15}},
    /* The buffer's size is the 910B2's. None of these numbers was measured by this project. */
    {.name = "910b",
     .vendor = VENDOR_ASCEND,
     .foreign = ~(RULE_BIT(RULE_MATMUL_FOLD) | ASCEND_ADVISED),
     .advised = ASCEND_ADVISED,
     .map = {.gate_bytes = 256, .trans_max_chunk = 64},
     .buffered = {.buffer_bytes = 192 * KIB,
                  .bytes_per_element = 24,
                  .max_block_elements = 1 << 20,
                  .max_gather = 4096}},
};

const int device_count = COUNT_OF(devices);

const Device *device_find(const char *name) {
    for (int i = 0; i < device_count; i++)
        if (text_equals(text_of(name), devices[i].name))
            return &devices[i];
    return NULL;
}

/* The longest name that is part of the model's wins, so a GH200 prefers its own file to the
 * H200's. A GPU of an unknown architecture gets the A100's numbers. */
const Device *device_for_cuda(int compute_capability, const char *model) {
    const Device *found = device_find("a100");
    int longest = -1;
    for (const Device *device = devices; device < devices + device_count; device++) {
        int length = strcasestr(model, device->name) ? (int)strlen(device->name) : 0;
        if (device->compute_capability == compute_capability && length > longest) {
            found = device;
            longest = length;
        }
    }
    return found;
}
