/* Two kinds of kernel compute depthwise convolutions, and each has a planner. */
#pragma once

#include "kernels/common/threads.h"
#include "rules/chooser.h"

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

/* For a weight's gradient, a split is a warp or a block. It takes some of a channel's `rounds`. */
typedef struct {
    int64_t rounds, lanes; /* In each round, it has this many threads for the channel. */
    int64_t warps;         /* One split of all channels has this many. */
} Splitting;

/* These return false if they have no kernel for the op. They plan the blocks of one split. */
bool conv_plan_staged(const ConvOp *conv, const ConvLimits *limits, ConvPlan *plan,
                      Splitting *splitting);
bool conv_plan_pieces(const ConvOp *conv, ConvPlan *plan, Splitting *splitting);
