#include "rules/op/norm.h"

#include "kernels/norm/gradients.h"
#include "rules/tensor/arithmetic.h"
#include "rules/tensor/layout.h"

#include <stddef.h>

static bool shares_bytes(const char *a, const char *b, int64_t bytes) {
    uintptr_t first = (uintptr_t)a, second = (uintptr_t)b;
    return b && (first > second ? first - second : second - first) < (uintptr_t)bytes;
}

bool norm_set(NormOp *norm, NormFunction function, DType type, int64_t rows, int64_t columns,
              const NormArguments *arguments) {
    Layout matrix;
    if (!layout_dense(3, (int64_t[]){rows, columns, MAX(norm->inner, 1)}, dtype_bytes[type],
                      &matrix))
        return false;
    int64_t bytes = layout_span_bytes(&matrix);
    uintptr_t addresses = (uintptr_t)arguments->input | (uintptr_t)arguments->gradient |
                          (uintptr_t)arguments->result | (uintptr_t)arguments->weight |
                          (uintptr_t)arguments->bias;
    norm->rows = rows;
    norm->columns = columns;
    norm->function = function;
    norm->backward = arguments->gradient != NULL;
    norm->type = type;
    norm->misalignment = addresses % NORM_VECTOR_BYTES;
    norm->overlaps = shares_bytes(arguments->result, arguments->input, bytes) ||
                     shares_bytes(arguments->result, arguments->gradient, bytes);
    return true;
}

/* The kernels are built for rows of a power of two of vectors, so the count is rounded up. */
static uint32_t row_vectors(int64_t columns) {
    uint32_t vectors = 1;
    while (vectors < columns / NORM_WIDTH)
        vectors *= 2;
    return vectors;
}

uint32_t norm_lane_vectors(int64_t columns) {
    return MAX(row_vectors(columns) / NORM_LANES, 1);
}

uint32_t norm_row_threads(int64_t columns) {
    return MIN(MAX(row_vectors(columns) / NORM_DEPTH, 1), NORM_LANES);
}

/* Shorter rows would leave each block too few columns, and longer ones would not fit its registers.
 */
bool norm_gradients_share_pass(DType type, int64_t columns, ReduceOrder order) {
    enum {
        LEAST_COLUMNS = 128,
        MOST_ROW_BYTES = 8192
    };
    return dtype_is_arithmetic(type) && columns % NORM_WIDTH == 0 && columns >= LEAST_COLUMNS &&
           columns * dtype_bytes[type] <= MOST_ROW_BYTES && order.lanes &&
           order.lanes <= GRADIENTS_MAX_STRANDS && order.blocks == 1;
}
