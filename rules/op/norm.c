#include "rules/op/norm.h"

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
