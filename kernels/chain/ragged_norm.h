/* The host and ragged_norm.cu share these types. That file has a picture. */
#pragma once

#include <stdint.h>

enum {
    RAGGED_THREADS = 128
};

typedef struct {
    uint32_t columns;
    uint32_t is_centred; /* Otherwise it is an RMS norm. */
} RaggedGeometry;

/* Any output may be NULL. A result needs the weight, and a centred one the bias too. */
typedef struct {
    const char *input, *weight, *bias;
    float *mean, *rstd;
    char *result;
    float epsilon;
    RaggedGeometry geometry;
} RaggedParams;

#define RAGGED_NORM_KERNELS(X)                                                                     \
    X(ragged_norm_f32, DTYPE_F32)                                                                  \
    X(ragged_norm_f16, DTYPE_F16)                                                                  \
    X(ragged_norm_bf16, DTYPE_BF16)
