/* Batch and group norms through the rules and the kernels' own sources, against the formulas in
 * double precision. Operands are allocated to the byte. */
#include "dispatch/cuda/backend.h"
#include "tests/unit/floats.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Op op;
    char *input, *gradient, *result, *weight, *bias, *rounded[2];
    float *mean, *rstd, *totals[2];
} Case;

static const float epsilon = 1e-3F;
static Device device;
static CudaQueue queue;

static char *noise(DType type, int64_t count, double centre) {
    char *data = malloc((size_t)(count * dtype_bytes[type]));
    for (int64_t i = 0; i < count; i++)
        store_float(data + i * dtype_bytes[type], type, centre + random_below(4001) / 1000.0 - 2);
    return data;
}

static Case make_case(DType type, const int shape[3], double centre) {
    Case test;
    op_init(&test.op, OP_CHANNELS, &device);
    ChannelOp *norm = &test.op.channels;
    *norm =
        (ChannelOp){.type = type, .has_float_weight = random_below(2), .scratch_bytes = 1 << 20};
    assert_true(channels_set_shape(norm, shape[0], shape[1], shape[2]));
    int64_t count = norm->outer * norm->pitch;
    DType weight_type = channels_weight_type(norm);
    test.input = noise(type, count, centre);
    test.gradient = noise(type, count, 0.5);
    test.result = noise(type, count, 0);
    test.weight = random_below(4) ? noise(weight_type, shape[1], 0) : NULL;
    test.bias = random_below(4) ? noise(weight_type, shape[1], 3) : NULL;
    test.mean = (float *)noise(DTYPE_F32, shape[1], 0);
    test.rstd = (float *)noise(DTYPE_F32, shape[1], 0);
    for (int i = 0; i < 2; i++) {
        test.rounded[i] = noise(weight_type, shape[1], 0);
        test.totals[i] = (float *)noise(DTYPE_F32, shape[1], 0);
    }
    return test;
}

static void free_case(const Case *test) {
    void *all[] = {test->input,      test->gradient,  test->result,   test->weight,
                   test->bias,       test->mean,      test->rstd,     test->rounded[0],
                   test->rounded[1], test->totals[0], test->totals[1]};
    for (int i = 0; i < COUNT_OF(all); i++)
        free(all[i]);
}

static void run(Case *test, ChannelPass pass, ChannelArguments arguments) {
    ChannelOp *norm = &test->op.channels;
    arguments.input = test->input;
    arguments.epsilon = epsilon;
    arguments.inverse_terms = 1 / (float)(norm->outer * norm->inner);
    norm->pass = pass;
    channels_set_addresses(norm, &arguments);
    Decision decision;
    rules_choose(&test->op, &decision);
    assert_int_equal(decision.decline, DECLINE_NONE);
    assert_int_equal(decision.plan.rule, RULE_REDUCE_BATCH_NORM);
    CudaCall call = {queue, .channels = arguments};
    assert_int_equal(cuda_backend.run(&call, &test->op, &decision.plan), DECLINE_NONE);
}

static double at(const Case *test, const char *tensor, int64_t channel, int64_t term) {
    const ChannelOp *norm = &test->op.channels;
    int64_t index = term / norm->inner * norm->pitch + channel * norm->inner + term % norm->inner;
    return load_float(tensor + index * dtype_bytes[norm->type], norm->type);
}

static double weight_at(const Case *test, const char *array, int64_t channel, double absent) {
    DType type = channels_weight_type(&test->op.channels);
    return array ? load_float(array + channel * dtype_bytes[type], type) : absent;
}

static int64_t terms_of(const Case *test) {
    return test->op.channels.outer * test->op.channels.inner;
}

/* This allows one rounding to the type, and a few of floats of about `scale`. */
static void assert_close(double actual, double expected, DType type, double scale) {
    double rounding = type == DTYPE_BF16 ? 0x1p-8 : type == DTYPE_F16 ? 0x1p-11 : 0x1p-24;
    if (!(fabs(actual - expected) <= fabs(expected) * rounding + scale * 0x1p-22))
        fail_msg("%s: %.9g, not %.9g", dtype_names[type], actual, expected);
}

/* The mean's own rounding may reach the variance, but its square must not. */
static void check_statistics(Case *test) {
    test->op.channels.spread = SPREAD_RSTD;
    run(test, CHANNEL_STATISTICS, (ChannelArguments){.totals = {test->mean, test->rstd}});
    double terms = (double)terms_of(test);
    for (int64_t channel = 0; channel < test->op.channels.channels; channel++) {
        double mean = 0;
        double variance = 0;
        for (int64_t i = 0; i < terms_of(test); i++)
            mean += at(test, test->input, channel, i) / terms;
        for (int64_t i = 0; i < terms_of(test); i++)
            variance += pow(at(test, test->input, channel, i) - mean, 2) / terms;
        double rstd = 1 / sqrt(variance + epsilon);
        double far = fabs(mean) / sqrt(terms);
        assert_close(test->mean[channel], mean, DTYPE_F32, 1 + far);
        assert_close(test->rstd[channel], rstd, DTYPE_F32, rstd * (1 + 2 * far));
    }
}

/* PyTorch's kernel has these very operations, so the bits must be the same. */
static void check_forward(Case *test) {
    run(test, CHANNEL_FORWARD,
        (ChannelArguments){.result = test->result,
                           .weight = test->weight,
                           .bias = test->bias,
                           .mean = (char *)test->mean,
                           .rstd = (char *)test->rstd});
    for (int64_t channel = 0; channel < test->op.channels.channels; channel++) {
        float weight = (float)weight_at(test, test->weight, channel, 1);
        float bias = (float)weight_at(test, test->bias, channel, 0);
        for (int64_t i = 0; i < terms_of(test); i++) {
            float centred = (float)at(test, test->input, channel, i) - test->mean[channel];
            double expected = fmaf(weight * centred, test->rstd[channel], bias);
            assert_true(at(test, test->result, channel, i) ==
                        round_to_type(expected, test->op.channels.type));
        }
    }
}

static void check_gradients(const Case *test, int64_t channel, double mean, double rstd) {
    const ChannelOp *norm = &test->op.channels;
    double terms = (double)terms_of(test);
    double sum = 0;
    double product = 0;
    for (int64_t i = 0; i < terms_of(test); i++) {
        sum += at(test, test->gradient, channel, i);
        product +=
            at(test, test->gradient, channel, i) * (at(test, test->input, channel, i) - mean);
    }
    DType type = channels_weight_type(norm);
    double scale = 8 * sqrt(terms);
    assert_close(weight_at(test, test->rounded[0], channel, 0), sum, type, scale);
    assert_close(weight_at(test, test->rounded[1], channel, 0), product * rstd, type,
                 (scale + fabs(product)) * rstd);
    for (int64_t i = 0; i < terms_of(test); i++) {
        double centred = at(test, test->input, channel, i) - mean;
        double through = norm->is_frozen ? 0 : (sum + centred * product * rstd * rstd) / terms;
        assert_close(at(test, test->result, channel, i),
                     (at(test, test->gradient, channel, i) - through) * rstd *
                         weight_at(test, test->weight, channel, 1),
                     norm->type, 16 * rstd);
    }
}

/* The sums and the input's gradient as two ops must give the bits of the whole pass. */
static void check_backward(Case *test) {
    const ChannelOp *norm = &test->op.channels;
    ChannelArguments whole = {.gradient = test->gradient,
                              .result = test->result,
                              .weight = test->weight,
                              .mean = (char *)test->mean,
                              .rstd = (char *)test->rstd,
                              .rounded = {test->rounded[0], test->rounded[1]}};
    run(test, CHANNEL_BACKWARD, whole);
    for (int64_t channel = 0; channel < norm->channels; channel++)
        check_gradients(test, channel, test->mean[channel], test->rstd[channel]);

    size_t bytes = (size_t)(norm->outer * norm->pitch * dtype_bytes[norm->type]);
    ChannelArguments apart = whole;
    memcpy(apart.totals, test->totals, sizeof apart.totals);
    apart.result = calloc(bytes, 1);
    run(test, CHANNEL_SUMS, apart);
    run(test, CHANNEL_INPUT_GRADIENT, apart);
    assert_memory_equal(apart.result, whole.result, bytes);
    free(apart.result);
}

/* These have whole and partial tiles, mixed or not, with one block or several, and runs that are
 * longer than a block. */
static const int shapes[][3] = {{3, 5, 64},  {9, 2, 1000}, {1, 37, 136}, {1, 1, 20000},
                                {700, 8, 1}, {70, 72, 1},  {21, 24, 49}, {5, 6, 196},
                                {3, 8, 601}, {33, 20, 2},  {40, 3, 16}};

TEST(every_pass_matches_the_formulas) {
    for (DType type = DTYPE_F32; type <= DTYPE_BF16; type++)
        for (int i = (int)type % 2; i < COUNT_OF(shapes); i += type == DTYPE_BF16 ? 1 : 2) {
            Case test = make_case(type, shapes[i], 0.5);
            check_statistics(&test);
            check_forward(&test);
            check_backward(&test);
            free_case(&test);
        }
}

TEST(a_mean_far_from_zero_and_an_outlier_cost_no_precision) {
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        Case test = make_case(DTYPE_F32, shapes[i], i % 2 ? 10000 : 0);
        ((float *)test.input)[0] += i % 2 ? 0 : 20;
        check_statistics(&test);
        free_case(&test);
    }
}

TEST(a_last_block_adds_more_partial_sums_than_it_loads_at_once) {
    Case test = make_case(DTYPE_BF16, (int[]){4400, 64, 1}, 0.5);
    check_statistics(&test);
    free_case(&test);
}

TEST(a_constant_channel_has_no_variance_and_a_nan_stays_in_its_channel) {
    for (int inner = 1; inner <= 64; inner *= 64) {
        Case test = make_case(DTYPE_F32, (int[]){300 / inner, 4, inner}, 0);
        float *input = (float *)test.input;
        for (int i = 0; i < 4 * terms_of(&test); i++)
            input[i] = i == 5 * inner ? NAN : 12345.678F;
        run(&test, CHANNEL_STATISTICS, (ChannelArguments){.totals = {test.mean, test.rstd}});
        for (int channel = 0; channel < 4; channel++)
            assert_true(channel == 1 ? isnan(test.mean[1]) && isnan(test.rstd[1])
                                     : test.mean[channel] == input[0] && test.rstd[channel] == 0);
        free_case(&test);
    }
}

TEST(a_frozen_norm_takes_its_running_statistics) {
    for (DType type = DTYPE_F32; type <= DTYPE_BF16; type++) {
        Case test = make_case(type, (int[]){5, 8, type == DTYPE_F16 ? 64 : 9}, 0);
        test.op.channels.is_frozen = true;
        char *mean = noise(channels_weight_type(&test.op.channels), 8, 0);
        char *variance = noise(channels_weight_type(&test.op.channels), 8, 3);
        run(&test, CHANNEL_BACKWARD,
            (ChannelArguments){NULL, test.gradient, test.result, test.weight, NULL, mean, variance,
                               .rounded = {test.rounded[0], test.rounded[1]}});
        for (int channel = 0; channel < 8; channel++)
            check_gradients(&test, channel, weight_at(&test, mean, channel, 0),
                            1 / sqrt(weight_at(&test, variance, channel, 0) + epsilon));
        free(mean);
        free(variance);
        free_case(&test);
    }
}

static Decision decide(const char *line, const Device *on) {
    Op op;
    Decision decision;
    parse_op(line, on, &op);
    rules_choose(&op, &decision);
    return decision;
}

TEST(plans_fill_the_gpu_at_any_channel_count) {
    static const char *const lines[] = {
        "channels pass=statistics shape=256x3x50176 dtype=bf16",
        "channels pass=backward shape=256x64x12544 dtype=bf16",
        "channels pass=backward shape=256x512x49 dtype=bf16",
        "channels pass=sums shape=802816x64 dtype=bf16",
        "channels pass=forward shape=50176x2048 dtype=f32",
        "channels fn=group pass=statistics shape=1x32x1048576 dtype=f32",
        "channels fn=group pass=sums shape=1x65536x256 dtype=f32",
    };
    for (int i = 0; i < COUNT_OF(lines); i++) {
        Decision decision = decide(lines[i], device_find("h100"));
        assert_int_equal(decision.decline, DECLINE_NONE);
        assert_true(decision.plan.channels.launch.blocks >= 250);
    }
}

TEST(what_the_kernels_cannot_do_is_declined) {
    static const struct {
        const char *line;
        Decline decline;
    } cases[] = {
        {"channels shape=8x64x64 dtype=f32", DECLINE_TOO_SMALL},
        {"channels shape=256x64x3136 dtype=f64", DECLINE_TYPES},
        {"channels shape=4096x3x2401 dtype=f32", DECLINE_MISALIGNED},
        {"channels shape=256x64x3136 dtype=f32 offset=4", DECLINE_MISALIGNED},
        {"channels pass=forward shape=256x64x3136 dtype=f32 overlap=1", DECLINE_OVERLAP},
        {"channels shape=4096x64x12544 dtype=f32", DECLINE_TOO_LARGE},
        {"channels shape=256x64x3136 dtype=f32 scratch=100", DECLINE_SCRATCH_CAP},
        {"channels shape=2x256x16641 dtype=f32", DECLINE_NO_GAIN},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(decide(cases[i].line, device_find("h100")).decline, cases[i].decline);
    assert_refused("channels shape=64 dtype=f32", "at least an outer size");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pass_matches_the_formulas),
        cmocka_unit_test(a_mean_far_from_zero_and_an_outlier_cost_no_precision),
        cmocka_unit_test(a_last_block_adds_more_partial_sums_than_it_loads_at_once),
        cmocka_unit_test(a_constant_channel_has_no_variance_and_a_nan_stays_in_its_channel),
        cmocka_unit_test(a_frozen_norm_takes_its_running_statistics),
        cmocka_unit_test(plans_fill_the_gpu_at_any_channel_count),
        cmocka_unit_test(what_the_kernels_cannot_do_is_declined),
    };
    setenv("SHUNT_ENABLE", "reduce.batch_norm", 1);
    dispatch_policy();
    queue.context = cuda_context_current();
    device = *queue.context->device;
    device.min_bytes = 0;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
