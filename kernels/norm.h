/* What the kernels that normalise rows share with the host. */
#pragma once

#include <stdint.h>

enum {
    NORM_MAX_THREADS = 256,
    NORM_DEPTH = 4, /* vectors that a layer norm's thread holds */
    SOFTMAX_MAX_THREADS = 1024,
    NORM_VECTOR_BYTES = 16,
    NORM_SUM_BYTES = 256 /* shared memory for a block's two reductions */
};

/* The part that changes from call to call. */
typedef struct {
    const char *input;    /* a log-softmax's backward pass has the forward output here */
    const char *gradient; /* of the output: backward only */
    char *result;

    /* For layer and RMS norms. The statistics are written forward and read backward. */
    const char *weight, *bias; /* either may be NULL */
    float *mean;               /* NULL for an RMS norm */
    float *rstd;
    float epsilon;
} NormArguments;

typedef struct {
    uint32_t rows, columns;
    uint32_t group; /* threads for a row: a power of two */
    uint32_t kept;  /* a log-softmax's vectors that shared memory holds, after NORM_SUM_BYTES */
} NormGeometry;

typedef struct {
    NormArguments arguments;
    NormGeometry geometry;
} NormParams;

/* name, function, its template arguments. The number is the elements in a vector. */
#define NORM_PASSES(X, suffix, Type, Width)                                                        \
    X(norm_forward##Width##_##suffix, norm_forward, Type, Width)                                   \
    X(norm_backward##Width##_##suffix, norm_backward, Type, Width)

#define NORM_KERNELS(X)                                                                            \
    NORM_PASSES(X, f32, DTYPE_F32, 4)                                                              \
    NORM_PASSES(X, f16, DTYPE_F16, 4)                                                              \
    NORM_PASSES(X, f16, DTYPE_F16, 8)                                                              \
    NORM_PASSES(X, bf16, DTYPE_BF16, 4)                                                            \
    NORM_PASSES(X, bf16, DTYPE_BF16, 8)

#define SOFTMAX_PASSES(X, suffix, Type)                                                            \
    X(log_softmax_forward_##suffix, log_softmax_forward, Type)                                     \
    X(log_softmax_backward_##suffix, log_softmax_backward, Type)

#define SOFTMAX_KERNELS(X)                                                                         \
    SOFTMAX_PASSES(X, f32, DTYPE_F32)                                                              \
    SOFTMAX_PASSES(X, f16, DTYPE_F16)                                                              \
    SOFTMAX_PASSES(X, bf16, DTYPE_BF16)
