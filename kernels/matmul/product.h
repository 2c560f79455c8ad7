/* The host shares these types with the kernels for small matmuls. */
#pragma once

#include "kernels/common/divider.h"
#include "kernels/common/dtype.h"

enum {
    PRODUCT_MOST_THREADS = 256,
    PRODUCT_TILE_SIDE = 128, /* A block that copies tiles takes this much of m and of n, */
    PRODUCT_TILE_DEPTH = 64, /* and this much of k at a time. */
    /* In shared memory, a row is padded so that eight rows lie in different banks. */
    PRODUCT_ROW_PADDING = 16,
    PRODUCT_TILE_BYTES = PRODUCT_TILE_SIDE * (2 * PRODUCT_TILE_DEPTH + PRODUCT_ROW_PADDING),
    PRODUCT_TILES_SHARED_BYTES = 4 * PRODUCT_TILE_BYTES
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

/* A block that stages its matrices takes `batches` of them, or `rows` rows of one. A's copy starts
 * its shared memory. */
typedef struct {
    uint32_t batches, rows, b_room, d_room;
    Divider chunks;
} ProductStage;

/* With a stage, the tiles are those of a block. */
typedef struct {
    uint32_t batches, m, n, k;
    Divider row_tiles, column_tiles;
    ProductMatrix a, b, d;
    ProductStage stage;
} ProductGeometry;

typedef struct {
    ProductArguments arguments;
    ProductGeometry geometry;
} ProductParams;

/* These list the rows and columns of results that a thread or a warp can take at once. */
#define PRODUCT_THREAD_SHAPES(X, ...)                                                              \
    X(__VA_ARGS__, 1, 1) X(__VA_ARGS__, 1, 4) X(__VA_ARGS__, 4, 1) X(__VA_ARGS__, 4, 4)
#define PRODUCT_WARP_SHAPES(X, ...)                                                                \
    X(__VA_ARGS__, 16, 16) X(__VA_ARGS__, 32, 16) X(__VA_ARGS__, 32, 32)

/* A row gives a kernel's name, its function and that function's template arguments. */
#define PRODUCT_THREAD_SHAPE_KERNELS(X, rows, columns)                                             \
    KERNELS_OF_TYPES(X, product##rows##x##columns, in_place, rows, columns)                        \
    KERNELS_OF_TYPES(X, product_staged##rows##x##columns, staged, rows, columns)
#define PRODUCT_WARP_SHAPE_KERNELS(X, rows, columns)                                               \
    X(product_staged##rows##x##columns##_f16, by_warps, rows, columns, DTYPE_F16)                  \
    X(product_staged##rows##x##columns##_bf16, by_warps, rows, columns, DTYPE_BF16)

#define PRODUCT_THREAD_KERNELS(X) PRODUCT_THREAD_SHAPES(PRODUCT_THREAD_SHAPE_KERNELS, X)
#define PRODUCT_WARP_KERNELS(X) PRODUCT_WARP_SHAPES(PRODUCT_WARP_SHAPE_KERNELS, X)
#define PRODUCT_TILE_KERNELS(X)                                                                    \
    X(product_tiles_f16, by_blocks, DTYPE_F16) X(product_tiles_bf16, by_blocks, DTYPE_BF16)
