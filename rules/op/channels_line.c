/* Gives the ChannelOp its cache key, and its line for `shunt explain`, such as these:
 *
 *   channels fn=batch pass=backward shape=256x64x3136 dtype=bf16 float_weight=1
 *   channels fn=group pass=statistics shape=1x2048x16384 dtype=f32 spread=rstd */
#include "rules/op/fields_view.h"
#include "rules/op/op.h"

static const char *const function_names[CHANNEL_FUNCTION_COUNT] = {"batch", "group"};
static const char *const pass_names[CHANNEL_PASS_COUNT] = {"statistics", "forward", "sums",
                                                           "input_gradient", "backward"};
static const char *const spread_names[SPREAD_COUNT] = {"variance", "rstd", "rstd_or_zero"};

size_t channel_op_key_bytes(const Op *op) {
    return offsetof(Op, channels) + sizeof op->channels;
}

/* The whole backward pass reads the input and the gradient twice, since no chip could hold them. */
int64_t channel_op_bytes_moved(const Op *op) {
    static const int tensors[CHANNEL_PASS_COUNT] = {1, 2, 2, 3, 5};
    const ChannelOp *norm = &op->channels;
    return norm->outer * norm->channels * norm->inner * dtype_bytes[norm->type] *
           (tensors[norm->pass] - (norm->is_frozen && channels_have_result(norm)));
}

void channel_op_print(const Op *op, TextBuffer *line) {
    const ChannelOp *norm = &op->channels;
    text_append(line, " fn=%s pass=%s", function_names[norm->function], pass_names[norm->pass]);
    fields_print_numbers(line, "shape", (int64_t[]){norm->outer, norm->channels, norm->inner}, 3);
    text_append(line, " dtype=%s", dtype_names[norm->type]);
    if (norm->spread)
        text_append(line, " spread=%s", spread_names[norm->spread]);
    if (norm->has_float_weight)
        text_append(line, " float_weight=1");
    if (norm->is_frozen)
        text_append(line, " frozen=1");
    fields_print_scratch(line, norm->scratch_bytes);
    if (norm->misalignment)
        text_append(line, " offset=%d", norm->misalignment);
    if (norm->overlaps)
        text_append(line, " overlap=1");
}

bool channel_op_parse(Fields *fields, Op *op) {
    ChannelOp *norm = &op->channels;
    DType type;
    Layout view;
    if (!fields_dense_view(fields, &type, &view))
        return false;
    if (view.rank < 2)
        return fields_fail(fields, "shape= needs at least an outer size and the channels");
    norm->type = (uint8_t)type;
    channels_set_shape(norm, view.size[0], view.size[1],
                       layout_elements(&view) / view.size[0] / view.size[1]);
    return fields_choice(fields, "fn", function_names, CHANNEL_FUNCTION_COUNT, &norm->function) &&
           fields_choice(fields, "pass", pass_names, CHANNEL_PASS_COUNT, &norm->pass) &&
           fields_choice(fields, "spread", spread_names, SPREAD_COUNT, &norm->spread) &&
           fields_flag(fields, "float_weight", &norm->has_float_weight) &&
           fields_flag(fields, "frozen", &norm->is_frozen) &&
           fields_flag(fields, "overlap", &norm->overlaps) &&
           fields_misalignment(fields, "offset", &norm->misalignment) &&
           fields_scratch(fields, &norm->scratch_bytes);
}
