#include "rules/op/conv.h"

#include "rules/tensor/dtype.h"

static int32_t outputs_along(int32_t input, int32_t taps, int32_t stride, int32_t padding,
                             int32_t dilation) {
    int32_t room = input + 2 * padding - dilation * (taps - 1) - 1;
    return room < 0 ? 0 : room / stride + 1;
}

#define OUTPUTS_ALONG(axis)                                                                        \
    outputs_along(conv->input.axis, conv->taps.axis, conv->stride.axis, conv->padding.axis,        \
                  conv->dilation.axis)

Extent conv_output(const ConvOp *conv) {
    return (Extent){OUTPUTS_ALONG(height), OUTPUTS_ALONG(width)};
}

static bool is_within(Extent extent, int32_t least, int32_t most) {
    return extent.height >= least && extent.width >= least && extent.height <= most &&
           extent.width <= most;
}

static bool fits(int64_t outer, int64_t channels, Extent plane) {
    double elements = (double)outer * (double)channels * plane.height * plane.width;
    return outer >= 1 && elements >= 1 && elements <= INT32_MAX;
}

bool conv_is_valid(const ConvOp *conv) {
    return is_within(conv->input, 1, INT32_MAX / 2) && is_within(conv->taps, 1, CONV_MOST_STEP) &&
           is_within(conv->stride, 1, CONV_MOST_STEP) &&
           is_within(conv->padding, 0, CONV_MOST_STEP) &&
           is_within(conv->dilation, 1, CONV_MOST_STEP) &&
           fits(conv->images, conv->groups, conv->input) &&
           fits(conv->groups, conv->multiplier, conv->taps) &&
           fits(conv->images, conv->groups * conv->multiplier, conv_output(conv));
}

static void view_of(const ConvOp *conv, int64_t images, int64_t planes, Extent plane,
                    Layout *view) {
    layout_dense(3, (int64_t[]){images, conv->groups, planes * plane.height * plane.width},
                 dtype_bytes[conv->type], view);
}

void conv_views(const ConvOp *conv, Layout *input, Layout *output, Layout *weight) {
    view_of(conv, conv->images, 1, conv->input, input);
    view_of(conv, conv->images, conv->multiplier, conv_output(conv), output);
    view_of(conv, 1, conv->multiplier, conv->taps, weight);
}
