/* The host and short_rows.cu share these types. That file has a picture. */
#pragma once

#include "kernels/chain/arguments.h"
#include "kernels/common/divider.h"

enum {
    SHORT_ROWS_THREADS = 256,
    SHORT_ROWS_HELD = 32,     /* A thread holds at most this many elements of a softmax's row. */
    SHORT_ROWS_LANE_TERMS = 4 /* One of the vendor's lanes has at most this many terms of a sum. */
};

typedef struct {
    uint32_t rows, block_rows, columns;
    /* In shared memory a row has `pitch` bytes. If that is a vector more than in global memory,
     * then `row_vectors` counts the others. Otherwise it is larger than any block's count. */
    uint32_t pitch;
    Divider row_vectors;
    uint32_t sharer_bits; /* Two to this power is the number of threads that take a row. */
    RowOrder order;
    uint8_t function, output_type;
} ShortRowsGeometry;

typedef struct {
    const char *input, *second_input;
    char *output;
    float factor; /* A mean multiplies by this. */
    ShortRowsGeometry geometry;
} ShortRowsParams;

/* A row gives a kernel's name, its function and the type of its inputs. */
#define SHORT_ROWS_TYPES(X, function)                                                              \
    X(function##_f32, function, DTYPE_F32)                                                         \
    X(function##_f16, function, DTYPE_F16)                                                         \
    X(function##_bf16, function, DTYPE_BF16)

#define SHORT_ROWS_KERNELS(X) SHORT_ROWS_TYPES(X, short_sum) SHORT_ROWS_TYPES(X, short_softmax)
