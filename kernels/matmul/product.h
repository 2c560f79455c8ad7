/* The host shares these types with the kernels for small matmuls. */
#pragma once

#include "kernels/common/divider.h"
#include "kernels/common/dtype.h"

enum {
    PRODUCT_THREADS = 128,
    PRODUCT_THREAD_SIDE = 4, /* A thread alone takes this many rows and columns, or one. */
    PRODUCT_BLOCK_SIDE = 64, /* A block on the tensor cores takes this much of m, n and k. */
    /* In shared memory, a row is padded so that eight rows lie in different banks. */
    PRODUCT_TILE_PITCH = 2 * PRODUCT_BLOCK_SIDE + 16,
    PRODUCT_SHARED_BYTES = 2 * PRODUCT_BLOCK_SIDE * PRODUCT_TILE_PITCH
};

/* This is D = alpha A B + bias. The bias may be NULL. */
typedef struct {
    const char *a, *b, *bias;
    char *d;
    float alpha;
} ProductArguments;

/* Strides are in bytes. A side is m for A and D, and n for B. `unit` is the most bytes in which
 * the matrix can be moved along its contiguous axis, up to 16. */
typedef struct {
    uint64_t batch;
    uint32_t side, k, unit;
} ProductMatrix;

typedef struct {
    uint32_t m, n, k, tiles;
    Divider row_tiles, column_tiles;
    ProductMatrix a, b, d;
} ProductGeometry;

typedef struct {
    ProductArguments arguments;
    ProductGeometry geometry;
} ProductParams;

/* A row gives a kernel's name, its function and that function's template arguments. */
#define PRODUCT_KERNELS(X)                                                                         \
    KERNELS_OF_TYPES(X, product1x1, by_threads, 1, 1)                                              \
    KERNELS_OF_TYPES(X, product1x4, by_threads, 1, PRODUCT_THREAD_SIDE)                            \
    KERNELS_OF_TYPES(X, product4x1, by_threads, PRODUCT_THREAD_SIDE, 1)                            \
    KERNELS_OF_TYPES(X, product4x4, by_threads, PRODUCT_THREAD_SIDE, PRODUCT_THREAD_SIDE)          \
    X(product_tiles_f16, by_blocks, DTYPE_F16)                                                     \
    X(product_tiles_bf16, by_blocks, DTYPE_BF16)
