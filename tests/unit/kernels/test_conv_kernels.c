/* Depthwise convolutions against plain loops, which add the taps in PyTorch's order. */
#include "dispatch/dispatch.h"
#include "tests/standin/standin.h"
#include "tests/unit/chains.h"
#include "tests/unit/floats.h"

#include <math.h>
#include <string.h>

#include <stdlib.h>

/* Each product joins an element of the input, one of the output and a weight. An element of the
 * input meets its products in the order of the weights. */
static void add_products(const ConvOp *conv, const ConvArguments *given, double *sums) {
    Extent in = conv->input, out = conv_output(conv), taps = conv->taps;
    int64_t channels = conv->groups * conv->multiplier;
    for (int64_t plane = 0; plane < conv->images * channels; plane++)
        for (int tap = 0; tap < taps.height * taps.width; tap++)
            for (int place = 0; place < out.height * out.width; place++) {
                int row = place / out.width * conv->stride.height - conv->padding.height +
                          tap / taps.width * conv->dilation.height;
                int column = place % out.width * conv->stride.width - conv->padding.width +
                             tap % taps.width * conv->dilation.width;
                if (row < 0 || row >= in.height || column < 0 || column >= in.width)
                    continue;
                int64_t x = (plane / conv->multiplier * in.height + row) * in.width + column;
                int64_t y = plane * out.height * out.width + place;
                int64_t w = plane % channels * taps.height * taps.width + tap;
                DType type = conv->type;
                if (conv->pass == CONV_FORWARD)
                    sums[y] =
                        fmaf(at(given->weight, type, w), at(given->input, type, x), (float)sums[y]);
                else if (conv->pass == CONV_INPUT_GRADIENT)
                    sums[x] = fmaf(at(given->weight, type, w), at(given->output, type, y),
                                   (float)sums[x]);
                else
                    sums[w] += (double)at(given->output, type, y) * at(given->input, type, x);
            }
}

static void check(Op *op, bool has_infinite_weight) {
    const ConvOp *conv = &op->conv;
    DType type = conv->type;
    Layout views[CONV_PASS_COUNT];
    char *tensors[CONV_PASS_COUNT];
    int64_t skipped = RANDOM_PICK(0, 0, 0, 1, 4);
    conv_views(conv, &views[CONV_INPUT_GRADIENT], &views[CONV_FORWARD],
               &views[CONV_WEIGHT_GRADIENT]);
    for (int pass = 0; pass < CONV_PASS_COUNT; pass++)
        tensors[pass] =
            noise(layout_elements(&views[pass]) + skipped, type, 0) + skipped * dtype_bytes[type];
    if (has_infinite_weight)
        store_float(tensors[CONV_WEIGHT_GRADIENT], type, INFINITY);
    int64_t channels = conv->groups * conv->multiplier, count = layout_elements(&views[conv->pass]);
    int64_t plane = views[CONV_FORWARD].size[2] / conv->multiplier;
    const char *bias =
        conv->pass == CONV_FORWARD && random_below(2) ? noise(channels, type, 0) : NULL;
    CudaCall call = {{cuda_context_current()},
                     .conv = {tensors[CONV_INPUT_GRADIENT], tensors[CONV_FORWARD],
                              tensors[CONV_WEIGHT_GRADIENT], bias}};
    double *sums = calloc((size_t)count, sizeof *sums);
    for (int64_t i = 0; bias && i < count; i++)
        sums[i] = at(bias, type, i / plane % channels);
    add_products(conv, &call.conv, sums);
    run_as(RULE_CONV_DEPTHWISE, op, &call);
    for (int64_t i = 0; i < count; i++)
        if (conv->pass == CONV_WEIGHT_GRADIENT)
            expect_close(tensors[conv->pass], type, i, sums[i],
                         8 * sqrt((double)(conv->images * plane)));
        else
            expect_element(tensors[conv->pass], type, i, (float)sums[i]);
    free(sums);
    free_buffers();
}

static void check_passes(int images, Extent input, Extent taps, Extent stride, int dilation) {
    static const char *const passes[] = {"forward", "input_gradient", "weight_gradient"};
    for (int pass = 0; pass < CONV_PASS_COUNT; pass++) {
        Op op;
        make_op(&op,
                "conv pass=%s shape=%dx%dx%dx%d dtype=%s taps=%dx%d stride=%dx%d padding=%dx%d "
                "dilation=%dx%d multiplier=%d",
                passes[pass], images, 1 + random_below(4), input.height, input.width,
                dtype_names[random_type()], taps.height, taps.width, stride.height, stride.width,
                random_below(taps.height), random_below(taps.width + 1), dilation, dilation,
                RANDOM_PICK(1, 1, 3));
        check(&op, random_below(4) == 0);
    }
}

TEST(squares_have_pytorchs_bits_at_any_padding) {
    for (int round = 0; round < 30; round++) {
        int taps = 3 + round % 3 * 2, stride = 1 + round % 2;
        check_passes(RANDOM_PICK(1, 7), (Extent){taps + random_below(14), taps + random_below(14)},
                     (Extent){taps, taps}, (Extent){stride, stride}, 1);
    }
}

TEST(so_do_planes_that_are_staged_in_bands_or_side_by_side) {
    static const int shapes[][4] = {
        {1, 2, 72, 96}, {2, 1, 67, 131}, {3, 37, 8, 8}, {2, 29, 7, 7}, {1, 1, 9, 1000}};
    for (int round = 0; round < 75; round++) {
        const int *shape = shapes[round % 5];
        int stencil = round / 5 % 5, taps = 3 + stencil % 3 * 2, stride = 1 + stencil / 3;
        Op op;
        make_op(&op, "conv shape=%dx%dx%dx%d dtype=%s taps=%dx%d stride=%dx%d padding=%dx%d",
                shape[0], shape[1], shape[2], shape[3], dtype_names[random_type()], taps, taps,
                stride, stride, taps / 2, RANDOM_PICK(taps / 2, taps / 2, taps / 2, 0, taps));
        op.conv.pass = (uint8_t)(round / 25);
        check(&op, random_below(4) == 0);
        assert_true(op.conv.pass == CONV_WEIGHT_GRADIENT ||
                    !strstr(standin_last_kernel(), "pieces"));
    }
}

TEST(so_do_lines) {
    for (int round = 0; round < 32; round++) {
        bool is_long = round % 4 == 0;
        check_passes(
            is_long ? 2 : RANDOM_PICK(2, 30), (Extent){1, 35 + random_below(90) + 4000 * is_long},
            (Extent){1, RANDOM_PICK(1, 3, 4, 5, 16, 35)}, (Extent){1, RANDOM_PICK(1, 1, 2)}, 1);
    }
}

TEST(so_do_oblongs_and_dilated_taps) {
    for (int round = 0; round < 16; round++) {
        int dilation = RANDOM_PICK(1, 1, 2, 3);
        check_passes(RANDOM_PICK(1, 6), (Extent){10 + random_below(9), 16 + random_below(6)},
                     (Extent){1 + random_below(4), 1 + random_below(6)},
                     (Extent){1 + random_below(2), dilation > 1 ? 1 : 1 + random_below(2)},
                     dilation);
    }
}

TEST(only_the_weights_gradient_changes_rounding_and_other_strides_are_declined) {
    Op op;
    Decision decision;
    make_op(&op, "conv shape=128x144x56x56 dtype=bf16 taps=3x3 padding=1x1");
    op.policy.mode = MODE_EXACT;
    for (op.conv.pass = 0; op.conv.pass < CONV_PASS_COUNT; op.conv.pass++) {
        rules_choose(&op, &decision);
        assert_int_equal(decision.decline,
                         op.conv.pass == CONV_WEIGHT_GRADIENT ? DECLINE_NOT_EXACT : DECLINE_NONE);
    }
    make_op(&op, "conv shape=128x144x56x56 dtype=bf16 taps=3x3 stride=3x3");
    rules_choose(&op, &decision);
    assert_int_equal(decision.decline, DECLINE_OPERANDS);
    assert_refused("conv shape=1x1x2x2 dtype=f32 taps=3x3", "the output must have");
    assert_refused("conv shape=4096x1024x32x32 dtype=f32", "under 2^31");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(squares_have_pytorchs_bits_at_any_padding),
        cmocka_unit_test(so_do_planes_that_are_staged_in_bands_or_side_by_side),
        cmocka_unit_test(so_do_lines),
        cmocka_unit_test(so_do_oblongs_and_dilated_taps),
        cmocka_unit_test(only_the_weights_gradient_changes_rounding_and_other_strides_are_declined),
    };
    dispatch_policy();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
