/* A channel op is one pass of a batch or group norm. It sees a tensor as outer x channels x inner
 * elements: N x C x HW with channels first, and NHW x C x 1 with channels last. A group norm has
 * one outer index, and a channel for each group or plane of each image. */
#pragma once

#include "kernels/norm/channels.h"
#include "rules/op/step.h"

typedef enum {
    CHANNEL_BATCH_NORM,
    CHANNEL_GROUP_NORM,
    CHANNEL_FUNCTION_COUNT
} ChannelFunction;

typedef enum {
    CHANNEL_STATISTICS,     /* This finds each channel's mean and spread. */
    CHANNEL_FORWARD,        /* This normalises the input with given statistics. */
    CHANNEL_SUMS,           /* This finds the two sums that every gradient follows from. */
    CHANNEL_INPUT_GRADIENT, /* This takes those sums as given. */
    CHANNEL_BACKWARD,       /* This is the sums and then the input's gradient. */
    CHANNEL_PASS_COUNT
} ChannelPass;

typedef struct {
    int64_t outer, channels, inner;
    /* The inputs' rows, and the result's, start this many elements apart. Only a part that is tried
     * in probation has gaps between its rows. */
    int64_t pitch, result_pitch;
    int64_t scratch_bytes; /* A plan may take this much. */
    uint8_t function, pass, type;
    uint8_t spread;           /* This is the Spread that the statistics give. */
    uint8_t has_float_weight; /* Otherwise the weight has the input's type. */
    uint8_t is_frozen;        /* The forward pass used the running statistics. */
    uint8_t misalignment;     /* The tensors' addresses modulo 16 are ORed together here. */
    uint8_t overlaps;         /* The result shares bytes with an input. */
} ChannelOp;

static inline bool channels_have_result(const ChannelOp *op) {
    return op->pass != CHANNEL_STATISTICS && op->pass != CHANNEL_SUMS;
}

static inline bool channels_are_summed(const ChannelOp *op) {
    return op->pass != CHANNEL_FORWARD && op->pass != CHANNEL_INPUT_GRADIENT;
}

static inline DType channels_weight_type(const ChannelOp *op) {
    return op->has_float_weight ? DTYPE_F32 : (DType)op->type;
}

/* Tells whether a part of the op is some of its rows. Otherwise it is some of its channels. */
static inline bool channels_cut_into_rows(const ChannelOp *op) {
    return !channels_are_summed(op) && op->outer > 1;
}

/* Gives the op a dense shape, after its type. Returns false for sizes that no tensor has. */
bool channels_set_shape(ChannelOp *op, int64_t outer, int64_t channels, int64_t inner);

void channels_set_addresses(ChannelOp *op, const ChannelArguments *arguments);

/* Describes a dense forward pass as a step. Returns false if it lacks a weight or a bias. */
bool channels_as_step(const ChannelOp *op, const ChannelArguments *arguments, Steps *steps);
