/* Gives the NormOp its cache key, and its line for `shunt explain`, such as these:
 *
 *   norm fn=layer shape=401408x96 dtype=f32
 *   norm fn=log_softmax pass=backward shape=16384x50257 dtype=f32
 *   norm fn=softmax shape=8x19 inner=262144 dtype=bf16 */
#include "rules/op/fields_view.h"
#include "rules/op/op.h"
#include "rules/tensor/arithmetic.h"

#include <inttypes.h>

static const char *const function_names[NORM_FUNCTION_COUNT] = {"layer", "rms", "log_softmax",
                                                                "softmax"};

typedef enum {
    PASS_FORWARD,
    PASS_BACKWARD,
    PASS_COUNT
} Pass;

static const char *const pass_names[PASS_COUNT] = {"forward", "backward"};

size_t norm_op_key_bytes(const Op *op) {
    return offsetof(Op, norm) + sizeof op->norm;
}

int64_t norm_op_bytes_moved(const Op *op) {
    const NormOp *norm = &op->norm;
    return norm->rows * norm->columns * MAX(norm->inner, 1) * dtype_bytes[norm->type] *
           (norm->backward ? 3 : 2);
}

void norm_op_print(const Op *op, TextBuffer *line) {
    const NormOp *norm = &op->norm;
    Pass pass = norm->backward ? PASS_BACKWARD : PASS_FORWARD;
    text_append(line, " fn=%s pass=%s shape=%" PRId64 "x%" PRId64 " dtype=%s",
                function_names[norm->function], pass_names[pass], norm->rows, norm->columns,
                dtype_names[norm->type]);
    if (norm->inner) {
        fields_print_numbers(line, "inner", &norm->inner, 1);
        fields_print_scratch(line, norm->scratch_bytes);
    }
    if (norm->misalignment)
        text_append(line, " offset=%d", norm->misalignment);
    if (norm->overlaps)
        text_append(line, " overlap=1");
}

bool norm_op_parse(Fields *fields, Op *op) {
    NormOp *norm = &op->norm;
    DType type;
    Layout view;
    if (!fields_dense_view(fields, &type, &view))
        return false;
    norm->type = (uint8_t)type;
    norm->columns = view.size[view.rank - 1];
    norm->rows = layout_elements(&view) / norm->columns;
    int64_t most_inner = MIN(INT64_MAX / 64 / layout_elements(&view), INT32_MAX);
    if (fields_has(fields, "inner") &&
        !(fields_number(fields, "inner", 1, most_inner, &norm->inner) &&
          fields_scratch(fields, &norm->scratch_bytes)))
        return false;
    norm->pitch = norm->result_pitch = norm->inner;
    return fields_choice(fields, "fn", function_names, NORM_FUNCTION_COUNT, &norm->function) &&
           fields_choice(fields, "pass", pass_names, PASS_COUNT, &norm->backward) &&
           fields_flag(fields, "overlap", &norm->overlaps) &&
           fields_misalignment(fields, "offset", &norm->misalignment);
}
