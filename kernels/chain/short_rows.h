/* The host and short_rows.cu share these types. That file has a picture. */
#pragma once

#include "kernels/chain/arguments.h"
#include "kernels/common/divider.h"

enum {
    SHORT_ROWS_THREADS = 128,
    SHORT_ROWS_WIDTH = 8 /* A vector has at most this many elements, and a block whole vectors. */
};

typedef struct {
    uint32_t rows, block_rows;
    Divider columns;
    uint32_t padding; /* In shared memory each row is followed by this many floats. */
    uint32_t sharers; /* So many threads take a row. This divides the order's lanes. */
    RowOrder order;
    uint8_t function, input_type, output_type;
} ShortRowsGeometry;

typedef struct {
    const char *input;
    char *output;
    float factor; /* A mean multiplies by this. */
    ShortRowsGeometry geometry;
} ShortRowsParams;

#define SHORT_ROWS_KERNELS(X) X(short_rows)
