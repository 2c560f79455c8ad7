/* The host shares these types with the kernels of batch and group norms. They see a tensor as
 * outer x channels x inner elements, and a row is all that lies at one outer index. */
#pragma once

#include "kernels/common/divider.h"

enum {
    CHANNEL_THREADS = 256,
    CHANNEL_SM_BLOCKS = 2, /* The kernels' registers leave room for this many blocks on an SM. */
    CHANNEL_VECTOR_BYTES = 16,
    CHANNEL_LOADS = 8, /* A thread has this many vectors in flight, of all its tensors together. */
    CHANNEL_PAIR_BYTES = 16, /* A channel's two sums are doubles once they leave a thread. */
    /* A thread shares one pair of sums, the count of its terms, and two floats for each of up to
     * eight elements of its vector. */
    CHANNEL_SHARED_BYTES = CHANNEL_THREADS * (CHANNEL_PAIR_BYTES + 4 + 2 * 8 * 4)
};

/* These are the ways in which the statistics can give a channel's spread. */
typedef enum {
    SPREAD_VARIANCE,
    SPREAD_RSTD,         /* This is 1 / sqrt(variance + epsilon). */
    SPREAD_RSTD_OR_ZERO, /* This is the same, but 0 where that would divide by zero. */
    SPREAD_COUNT
} Spread;

/* This part of a launch changes from call to call. A pointer that a pass does not use is NULL. */
typedef struct {
    const char *input, *gradient;
    char *result;
    const char *weight, *bias;
    const char *mean, *rstd; /* For a frozen norm, these are the running mean and variance. */
    /* The statistics are the mean and the spread. The gradient's sums are those of the gradient,
     * and of its product with the input less the mean. */
    float *totals[2];
    /* These have the weight's type. They are the statistics again, or the gradients of the bias and
     * the weight. */
    char *rounded[2];
    float epsilon;
    float inverse_terms; /* The input's gradient multiplies both sums by this. */
} ChannelArguments;

/* A tile is the neighbouring channels that one block adds up. channels.cuh has a picture. */
typedef struct {
    uint32_t channels, terms;
    Divider inner;
    Divider run; /* A tile that is mixed, or else a channel, has this many vectors in a row. */
    uint32_t row_vectors, pitch, result_pitch; /* These count vectors. */
    uint32_t items;                            /* This is the run times the number of rows. */
    uint32_t stride;                           /* A thread takes every so many items. */
    uint32_t splits;                           /* So many blocks share a tile. */
    uint32_t group;   /* A block has this many threads for each channel. It is a power of two. */
    uint8_t is_mixed; /* A vector can hold elements of several channels. */
    uint8_t has_float_weight, is_frozen, spread;
} ChannelGeometry;

typedef struct {
    ChannelArguments arguments;
    ChannelGeometry geometry;
    char *partials;
    uint32_t *tickets;
} ChannelParams;

/* A row gives a kernel's name, its function and the element type. */
#define CHANNEL_TYPES(X, function)                                                                 \
    X(function##_f32, function, DTYPE_F32)                                                         \
    X(function##_f16, function, DTYPE_F16)                                                         \
    X(function##_bf16, function, DTYPE_BF16)

#define CHANNEL_KERNELS(X)                                                                         \
    CHANNEL_TYPES(X, channel_statistics)                                                           \
    CHANNEL_TYPES(X, channel_forward)                                                              \
    CHANNEL_TYPES(X, channel_sums)                                                                 \
    CHANNEL_TYPES(X, channel_input_gradient)
