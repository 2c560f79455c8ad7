/* A depthwise convolution filters each channel of dense images alone, with `multiplier` filters for
 * each. An image of one row makes it one-dimensional. */
#pragma once

#include "kernels/conv/depthwise.h"
#include "rules/tensor/layout.h"

enum {
    CONV_MOST_STEP = 1 << 12 /* No count of taps, stride, padding or dilation is larger. */
};

typedef struct {
    int64_t images, groups, multiplier;
    int64_t scratch_bytes; /* A plan may take this much. */
    Extent input, taps, stride, padding, dilation;
    uint8_t pass, type;
} ConvOp;

Extent conv_output(const ConvOp *conv);

/* Tells whether the sizes are in range, so that each tensor has from 1 to 2^31 - 1 elements. */
bool conv_is_valid(const ConvOp *conv);

/* These have three axes: images, groups, and all the elements of a group. Weights have one image.
 */
void conv_views(const ConvOp *conv, Layout *input, Layout *output, Layout *weight);
