/* The host and gradients.cu share these types. That file has a picture. */
#pragma once

#include "kernels/common/divider.h"
#include "kernels/norm/norm.h"

enum {
    GRADIENTS_MAX_STRANDS = 32,
    GRADIENTS_RUN = 8,    /* A strand takes this many neighbouring rows at a time. */
    GRADIENTS_PARTS = 16, /* So many blocks share a strand. */
    GRADIENTS_SM_BLOCKS = 4
};

typedef struct {
    NormGeometry norm;
    uint32_t strands;
    uint32_t round_rows; /* A strand's blocks take this many of its rows in a round. */
    Divider tile_quads;  /* A block adds up this many vectors of columns. */
    /* Shared memory has NORM_SHARED_BYTES, and then two buffers of this size. */
    uint32_t buffer_bytes;
    uint32_t narrow_type;   /* This is the DType of `narrow_result`. */
    uint32_t scales_addend; /* Otherwise the factor scales the input's gradient. */
} GradientsGeometry;

/* The addend and any result may be NULL. */
typedef struct {
    NormArguments norm;
    const char *addend; /* This is added to the input's gradient, and may be where that goes. */
    float factor;
    char *narrow_result; /* An f32 result is also stored here in 16 bits. */
    char *weight_result, *bias_result;
    float *partials;
    uint32_t *tickets; /* There is one for each part. */
    GradientsGeometry geometry;
} GradientsParams;

/* A row gives a kernel's name, the norm's type, that of the output's gradient in memory, and how
 * many vectors a lane has. */
#define GRADIENTS_RUNS(X, suffix, Type, GradientType)                                              \
    X(norm_gradients1_##suffix, Type, GradientType, 1)                                             \
    X(norm_gradients2_##suffix, Type, GradientType, 2)                                             \
    X(norm_gradients4_##suffix, Type, GradientType, 4)

#define GRADIENTS_KERNELS(X)                                                                       \
    GRADIENTS_RUNS(X, f32, DTYPE_F32, DTYPE_F32)                                                   \
    GRADIENTS_RUNS(X, from_f16, DTYPE_F32, DTYPE_F16)                                              \
    GRADIENTS_RUNS(X, from_bf16, DTYPE_F32, DTYPE_BF16)                                            \
    GRADIENTS_RUNS(X, f16, DTYPE_F16, DTYPE_F16)                                                   \
    GRADIENTS_RUNS(X, bf16, DTYPE_BF16, DTYPE_BF16)                                                \
    X(norm_gradients8_f16, DTYPE_F16, DTYPE_F16, 8)                                                \
    X(norm_gradients8_bf16, DTYPE_BF16, DTYPE_BF16, 8)
