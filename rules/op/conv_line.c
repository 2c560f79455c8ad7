/* Gives the ConvOp its cache key, and its line for `shunt explain`, such as this:
 *
 *   conv pass=forward shape=128x144x56x56 dtype=bf16 taps=3x3 stride=2x2 padding=1x1
 *
 * The shape is the input's. */
#include "rules/op/fields_view.h"
#include "rules/op/op.h"

static const char *const pass_names[CONV_PASS_COUNT] = {"forward", "input_gradient",
                                                        "weight_gradient"};

size_t conv_op_key_bytes(const Op *op) {
    return offsetof(Op, conv) + sizeof op->conv;
}

int64_t conv_op_bytes_moved(const Op *op) {
    Layout input, output, weight;
    conv_views(&op->conv, &input, &output, &weight);
    return layout_span_bytes(&input) + layout_span_bytes(&output) + layout_span_bytes(&weight);
}

static void print_extent(TextBuffer *line, const char *name, Extent extent, int32_t usual) {
    if (extent.height != usual || extent.width != usual)
        text_append(line, " %s=%dx%d", name, extent.height, extent.width);
}

void conv_op_print(const Op *op, TextBuffer *line) {
    const ConvOp *conv = &op->conv;
    text_append(line, " pass=%s", pass_names[conv->pass]);
    fields_print_numbers(
        line, "shape",
        (int64_t[]){conv->images, conv->groups, conv->input.height, conv->input.width}, 4);
    text_append(line, " dtype=%s", dtype_names[conv->type]);
    print_extent(line, "taps", conv->taps, 1);
    print_extent(line, "stride", conv->stride, 1);
    print_extent(line, "padding", conv->padding, 0);
    print_extent(line, "dilation", conv->dilation, 1);
    if (conv->multiplier > 1)
        fields_print_numbers(line, "multiplier", &conv->multiplier, 1);
    fields_print_scratch(line, conv->scratch_bytes);
}

/* The two numbers are read as the strides of a view of one element. */
static bool parse_extent(Fields *fields, const char *name, int32_t usual, Extent *extent) {
    Layout pair = {2, 1, 0, {1, 1}, {usual, usual}};
    if (!fields_strides(fields, name, &pair))
        return false;
    *extent = (Extent){(int32_t)pair.stride[0], (int32_t)pair.stride[1]};
    return (uint64_t)(pair.stride[0] | pair.stride[1]) <= INT32_MAX ||
           fields_fail(fields, "%s is too large", name);
}

bool conv_op_parse(Fields *fields, Op *op) {
    ConvOp *conv = &op->conv;
    DType type;
    Layout view;
    if (!fields_dense_view(fields, &type, &view))
        return false;
    if (view.rank != 4 || layout_elements(&view) > INT32_MAX)
        return fields_fail(fields, "a convolution's shape has 4 axes, and under 2^31 elements");
    conv->type = (uint8_t)type;
    conv->images = view.size[0];
    conv->groups = view.size[1];
    conv->input = (Extent){(int32_t)view.size[2], (int32_t)view.size[3]};
    conv->multiplier = 1;
    return fields_choice(fields, "pass", pass_names, CONV_PASS_COUNT, &conv->pass) &&
           parse_extent(fields, "taps", 1, &conv->taps) &&
           parse_extent(fields, "stride", 1, &conv->stride) &&
           parse_extent(fields, "padding", 0, &conv->padding) &&
           parse_extent(fields, "dilation", 1, &conv->dilation) &&
           (!fields_has(fields, "multiplier") ||
            fields_number(fields, "multiplier", 1, INT32_MAX, &conv->multiplier)) &&
           fields_scratch(fields, &conv->scratch_bytes) &&
           (conv_is_valid(conv) ||
            fields_fail(fields,
                        "the output must have from 1 to 2^31 - 1 elements, and taps, "
                        "stride, padding and dilation must be at most %d",
                        CONV_MOST_STEP));
}
