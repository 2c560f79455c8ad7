/* Chains with rows and dropouts, through the rule and the kernel's own source. The references play
 * the vendor's threads one by one. */
#include "dispatch/cuda/context.h"
#include "rules/op/row_order.h"
#include "rules/tensor/arithmetic.h"
#include "tests/standin/standin.h"
#include "tests/unit/chains.h"
#include "tests/unit/floats.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LANES = 32 * ROW_MOST_SETS
};

static float tree(float *terms, int count, int step, bool joins_neighbours) {
    for (int distance = 1; joins_neighbours && distance < count; distance *= 2)
        for (int i = 0; i + distance < count; i += 2 * distance)
            terms[(ptrdiff_t)i * step] += terms[(ptrdiff_t)(i + distance) * step];
    for (int half = count / 2; !joins_neighbours && half; half /= 2)
        for (int i = 0; i < half; i++)
            terms[(ptrdiff_t)i * step] += terms[(ptrdiff_t)(i + half) * step];
    return terms[0];
}

static float vendor_sum(const float *row, int columns, RowOrder order) {
    int vector = 1 << order.vector, lanes = 1 << order.lanes, sets = 1 << order.sets;
    float totals[MOST_LANES] = {0};
    for (int lane = 0; lane < lanes * sets; lane++)
        for (int place = 0; place < vector; place++) {
            float running = 0;
            for (int i = lane * vector + place; i < columns; i += lanes * sets * vector)
                running += row[i];
            totals[lane] += running;
        }
    for (int set = 0; set < sets; set++)
        tree(totals + (ptrdiff_t)set * lanes, lanes, 1, order.joins_neighbours);
    return tree(totals, sets, lanes, false);
}

static void read_row(const char *data, DType type, int64_t first, int columns, float *row) {
    for (int i = 0; i < columns; i++)
        row[i] = at(data, type, first + i);
}

TEST(sums_are_added_in_the_order_that_they_are_given) {
    static float row[STEP_MAX_COLUMNS];
    for (int i = 0; i < 60; i++, free_buffers()) {
        int vector = RANDOM_PICK(1, 4, 8);
        int columns =
            vector == 1 ? 2 + random_below(127) : vector * RANDOM_PICK(16, 33, 96, 250, 1025);
        int rows = 1 + random_below(MAX(3000 / columns, 2));
        int pitch = columns + vector * random_below(2);
        DType type = random_type(), result_type = RANDOM_PICK(DTYPE_F32, DTYPE_F32, type);
        char *source = noise((int64_t)(rows - 1) * pitch + columns, type, 1);
        char *result = noise(rows, result_type, 0);
        Steps steps = {0};
        Step *step = steps_add(&steps, RANDOM_PICK(FUNCTION_SUM, FUNCTION_MEAN), rows, columns);
        step_add_operand(step, result, result_type, 1, 0);
        step_add_operand(step, source, type, (uint32_t)pitch, 1);
        step->formula.scalar[0] = step->formula.function == FUNCTION_MEAN ? 0.3F : 1;
        step->order.joins_neighbours = (uint8_t)random_below(2);
        assert_true(row_order_set(vector, RANDOM_PICK(2, 16, 32, 32), RANDOM_PICK(1, 1, 2, 16),
                                  &step->order));
        run_launch(&steps);
        for (int y = 0; y < rows; y++) {
            read_row(source, type, (int64_t)y * pitch, columns, row);
            expect_element(result, result_type, y,
                           vendor_sum(row, columns, step->order) * step->formula.scalar[0]);
        }
    }
}

static void vendor_softmax(Function function, int columns, float *row, const float *outputs) {
    RowOrder order = {0};
    while (order.lanes < 5 && 1 << order.lanes < columns)
        order.lanes++;
    float most = -INFINITY, powers[2048] = {0};
    for (int i = 0; i < columns; i++)
        most = fmaxf(most, row[i]);
    for (int i = 0; i < columns; i++)
        powers[i] = expf(row[i] - most);
    float sum = vendor_sum(outputs ? row : powers, columns, order);
    for (int i = 0; i < columns; i++) {
        if (outputs)
            row[i] =
                fmaf(-sum, function == FUNCTION_SOFTMAX_BACKWARD ? outputs[i] : expf(outputs[i]),
                     row[i]);
        else
            row[i] = function == FUNCTION_SOFTMAX ? powers[i] / sum : row[i] - most - logf(sum);
    }
}

/* The first row is wholly masked, the second partly, the third holds a NaN, and the fourth
 * has shares that are nearly too small for a float. */
static void plant_extremes(char *source, DType type, int columns) {
    for (int i = 0; i < 2 * columns - 1; i++)
        store_float(source + (ptrdiff_t)i * dtype_bytes[type], type, -INFINITY);
    store_float(source + (ptrdiff_t)(2 * columns + random_below(columns)) * dtype_bytes[type], type,
                NAN);
    store_float(source + (ptrdiff_t)(3 * columns) * dtype_bytes[type], type, 95);
}

TEST(softmaxes_and_their_gradients_have_the_vendor_s_bits) {
    int in_short_rows = 0, with_many_quads = 0;
    for (int i = 0; i < 120; i++, free_buffers()) {
        Function function = FUNCTION_SOFTMAX + i % 4;
        int columns = RANDOM_PICK(2, 3, 7, 16, 17, 49, 64, 96, 197, 512, 1000, 1023, 2048);
        int rows = 4 + random_below(RANDOM_PICK(2000, 2000, 12000) / columns + 2);
        DType type = random_type(), result_type = RANDOM_PICK(DTYPE_F32, type);
        char *operands[] = {noise((int64_t)rows * columns, result_type, 0),
                            noise((int64_t)rows * columns, type, 0),
                            noise((int64_t)rows * columns, type, -3)};
        plant_extremes(operands[1], type, columns);
        Steps steps = {0};
        Step *step = steps_add(&steps, function, rows, columns);
        for (int k = 0; k <= MIN(function_info[function].inputs, 2); k++)
            step_add_operand(step, operands[k], k ? type : result_type, (uint32_t)columns, 1);
        const char *kernel = run_launch(&steps);
        in_short_rows += strstr(kernel, "short_softmax") != NULL;
        with_many_quads += strstr(kernel, "large") != NULL;
        for (int64_t first = 0; first < (int64_t)rows * columns; first += columns) {
            float row[2048], outputs[2048];
            read_row(operands[1], type, first, columns, row);
            read_row(operands[2], type, first, columns, outputs);
            vendor_softmax(function, columns, row, step->operands == 3 ? outputs : NULL);
            for (int x = 0; x < columns; x++)
                expect_element(operands[0], result_type, first + x, row[x]);
        }
    }
    assert_true(in_short_rows > 40 && with_many_quads > 4);
}

TEST(short_sums_alone_have_the_vendor_s_bits) {
    for (int i = 0; i < 90; i++, free_buffers()) {
        int columns = i % 2 ? 2 + random_below(126) : RANDOM_PICK(3, 6, 8, 16, 24, 49, 64, 120);
        int rows = 2 + random_below(30000 / columns);
        DType type = random_type(), result_type = RANDOM_PICK(DTYPE_F32, type);
        char *source = noise((int64_t)rows * columns, type, 1),
             *result = noise(rows, result_type, 0);
        Steps steps = {0};
        Step *step = steps_add(&steps, RANDOM_PICK(FUNCTION_SUM, FUNCTION_MEAN), rows, columns);
        step_add_operand(step, result, result_type, 1, 0);
        step_add_operand(step, source, type, (uint32_t)columns, 1);
        step->formula.scalar[0] = step->formula.function == FUNCTION_MEAN ? 0.3F : 1;
        step->order = (RowOrder){.lanes = row_order_bits(columns / 2 + 1, 32),
                                 .joins_neighbours = (uint8_t)random_below(2)};
        assert_non_null(strstr(run_launch(&steps), "short_sum"));
        for (int y = 0; y < rows; y++) {
            float row[128];
            read_row(source, type, (int64_t)y * columns, columns, row);
            expect_element(result, result_type, y,
                           vendor_sum(row, columns, step->order) * step->formula.scalar[0]);
        }
    }
}

TEST(short_rows_alone_are_taken_where_the_vendor_s_lanes_idle) {
    static const struct {
        const char *fields;
        Decline decline;
    } cases[] = {
        {"shape=5000000x3 steps=sum:a out1=1x0 order=1x2x1", DECLINE_NONE},
        {"shape=500000x49 a_dtype=bf16 steps=softmax.f32.bf16:a", DECLINE_NONE},
        {"shape=100000x512 steps=softmax:a", DECLINE_VENDOR_IS_FAST},
        {"shape=100x49 steps=softmax:a", DECLINE_TOO_SMALL},
        {"shape=500000x49 a_dtype=bf16 steps=softmax.f32.bf16:a a_offset=4",
         DECLINE_VENDOR_IS_FAST},
        {"shape=500000x49 a_dtype=bf16 steps=softmax.f32.bf16:a a=52x1", DECLINE_VENDOR_IS_FAST},
        {"shape=10000x2048 steps=softmax:a", DECLINE_VENDOR_IS_FAST},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(decline_of(cases[i].fields, device_find("h100"), rules_choose),
                         cases[i].decline);
}

static void run_norm_both_ways(NormFunction function, DType type, int rows, int columns,
                               const NormArguments *given) {
    CudaCall call = {{cuda_context_current()}, .norm = *given};
    Op op;
    op_init(&op, OP_NORM, call.queue.context->device);
    assert_true(norm_set(&op.norm, function, type, rows, columns, given));
    run_as(RULE_REDUCE_NORM, &op, &call);

    NormArguments other = *given;
    other.result = noise((int64_t)rows * columns, type, 0);
    if (!given->gradient) {
        other.rstd = (float *)noise(rows, DTYPE_F32, 0);
        other.mean = given->mean ? (float *)noise(rows, DTYPE_F32, 0) : NULL;
    }
    Steps steps = {0};
    assert_true(norm_as_steps(&op.norm, &other, &steps));
    run_launch(&steps);
    assert_memory_equal(other.result, given->result,
                        (size_t)rows * (size_t)(columns * dtype_bytes[type]));
    assert_memory_equal(other.rstd, given->rstd, (size_t)rows * sizeof(float));
    if (given->mean)
        assert_memory_equal(other.mean, given->mean, (size_t)rows * sizeof(float));
}

/* test_vendor_order.c shows that a norm alone has the vendor's bits. */
TEST(a_norm_and_its_gradient_have_the_same_bits_in_a_chain_and_alone) {
    for (int i = 0; i < 48; i++, free_buffers()) {
        NormFunction function = i % 2 ? NORM_RMS : NORM_LAYER;
        int columns = RANDOM_PICK(4, 20, 96, 128, 132, 260, 384, 768, 1156, 4096);
        int rows = 1 + random_below(MAX(1500 / columns, 3));
        DType type = random_type();
        NormArguments arguments = {
            .input = noise((int64_t)rows * columns, type, RANDOM_PICK(0, 100)),
            .result = noise((int64_t)rows * columns, type, 0),
            .weight = i % 3 ? noise(columns, type, 0) : NULL,
            .bias = i % 3 == 2 && function == NORM_LAYER ? noise(columns, type, 0) : NULL,
            .mean = function == NORM_LAYER ? (float *)noise(rows, DTYPE_F32, 0) : NULL,
            .rstd = (float *)noise(rows, DTYPE_F32, 0),
            .epsilon = 1e-5F};
        run_norm_both_ways(function, type, rows, columns, &arguments);
        arguments.bias = NULL;
        arguments.gradient = noise((int64_t)rows * columns, type, 0);
        run_norm_both_ways(function, type, rows, columns, &arguments);
    }
}

static ChainArguments mask_arguments(char *mask, float share, ChainDraw draw) {
    return (ChainArguments){
        {(char *)((uintptr_t)1 << 32), [CHAIN_FIRST_OUTPUT] = mask}, {share}, draw};
}

/* Salmon and others give these words for Philox4x32-10 with a counter and a key of zeros. */
TEST(the_first_random_numbers_are_philox_s) {
    static const uint32_t words[] = {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8};
    for (int i = 0; i < 8; i++) {
        char mask[4];
        uint32_t word = words[i / 2];
        float share = (float)word * 0x1p-32F;
        ChainArguments arguments = mask_arguments(mask, i % 2 ? nextafterf(share, 1) : share,
                                                  (ChainDraw){.threads = divider_make(1)});
        run_line("chain shape=4 dtype=f32 steps=keep:a a_dtype=u8", &arguments);
        assert_int_equal(mask[i / 2], i % 2);
    }
}

TEST(each_of_the_vendor_s_threads_counts_through_its_own_sequence) {
    enum {
        THREADS = 5,
        VECTOR = 8,
        ROUNDS = 6,
        ROUND = THREADS * VECTOR
    };
    char whole[ROUNDS * ROUND], turned[ROUNDS * ROUND], last[ROUND];
    ChainDraw draw = {0x123456789, 0xfffffffe, divider_make(THREADS), 1};
    ChainArguments arguments = mask_arguments(whole, 0.5F, draw);
    run_line("chain shape=240 dtype=f32 steps=keep:a a_dtype=u8", &arguments);
    arguments.base[CHAIN_FIRST_OUTPUT] = turned;
    run_line("chain shape=15x16 dtype=f32 steps=keep:a a=1x15 a_dtype=u8", &arguments);
    for (int i = 0; i < ROUNDS * ROUND; i++)
        assert_int_equal(turned[i], whole[i % 16 * 15 + i / 16]);

    draw.first_count += (ROUNDS - 1) * VECTOR / 4;
    arguments = mask_arguments(last, 0.5F, draw);
    run_line("chain shape=40 dtype=f32 steps=keep:a a_dtype=u8", &arguments);
    assert_memory_equal(last, whole + sizeof whole - ROUND, ROUND);
    assert_memory_not_equal(last, whole, ROUND);
    assert_memory_not_equal(last, last + VECTOR, (size_t)2 * VECTOR);
}

/* A hand-written RMS norm has a value for each row that is computed, read, stored and updated. */
TEST(a_chain_of_rows_gives_the_bits_of_its_parts) {
    for (int i = 0; i < 24; i++, free_buffers()) {
        int columns = RANDOM_PICK(6, 49, 128, 768, 5120),
            rows = 2 + random_below(MAX(2000 / columns, 2));
        int64_t count = (int64_t)rows * columns;
        DType type = random_type();
        const char *name = dtype_names[type];
        char *input = noise(count, type, 0), *weight = noise(columns, type, 0),
             *squares = noise(count, DTYPE_F32, 0);
        char *scales[] = {noise(rows, DTYPE_F32, 5), noise(rows, DTYPE_F32, 0)};
        char *results[] = {noise(count, type, 0), noise(count, type, 0)},
             *means = noise(rows, DTYPE_F32, 0);
        char line[OP_LINE_BYTES];
#define RUN(arguments, format, ...)                                                                \
    snprintf(line, sizeof line, "chain dtype=f32 shape=" format, __VA_ARGS__);                     \
    run_line(line, &(arguments))
        ChainArguments arguments = {{input, [CHAIN_FIRST_OUTPUT] = squares}};
        RUN(arguments, "%ld steps=square:a a_dtype=%s", count, name);
        arguments = (ChainArguments){{squares, [CHAIN_FIRST_OUTPUT] = means}};
        RUN(arguments, "%dx%d steps=sum:a out1=1x0 order=1x4x1", rows, columns);
        arguments = (ChainArguments){{means, scales[0], [CHAIN_FIRST_OUTPUT] = scales[1]}};
        RUN(arguments, "%d steps=mul:a:b,rsqrt:1", rows);
        arguments = (ChainArguments){{input, scales[1], weight, [CHAIN_FIRST_OUTPUT] = results[1]}};
        RUN(arguments, "%dx%d steps=mul:a:b,mul.%s:1:c a_dtype=%s b=1x0 c=0x1 c_dtype=%s", rows,
            columns, name, name, name);

        arguments = (ChainArguments){
            {input, scales[0], weight, [CHAIN_FIRST_OUTPUT] = scales[0], results[0]}};
        RUN(arguments,
            "%dx%d steps=square:a,sum:1,mul:2:b,rsqrt:3,mul:a:4,mul.%s:5:c stores=4,6 order=1x4x1 "
            "a_dtype=%s b=1x0 c=0x1 c_dtype=%s out1=1x0",
            rows, columns, name, name, name);
#undef RUN
        assert_memory_equal(scales[0], scales[1], (size_t)rows * sizeof(float));
        assert_memory_equal(results[0], results[1], (size_t)(count * dtype_bytes[type]));
    }
}

static void welford_join(float *lower, const float *upper) {
    if (upper[2] == 0)
        return;
    float terms = lower[2] + upper[2], share = upper[2] / terms, gap = upper[0] - lower[0];
    lower[0] = fmaf(gap, share, lower[0]);
    lower[1] = fmaf(gap * gap * lower[2], share, lower[1] + upper[1]);
    lower[2] = terms;
}

/* The first lane ends up with the mean, the squared distances from it, and the number of terms. */
static void vendor_moments(const float *row, int columns, float lanes[MOST_LANES][3]) {
    for (int i = 0; i < columns; i++) {
        float *lane = lanes[i % MOST_LANES], step = row[i] - lane[0];
        lane[0] += step / ++lane[2];
        lane[1] = fmaf(step, row[i] - lane[0], lane[1]);
    }
    for (int half = 16; half; half /= 2)
        for (int lane = 0; lane < MOST_LANES; lane++)
            if (lane % 32 < half)
                welford_join(lanes[lane], lanes[lane + half]);
    for (int half = MOST_LANES / 2; half >= 32; half /= 2)
        for (int lane = 0; lane < half; lane += 32)
            welford_join(lanes[lane], lanes[lane + half]);
}

TEST(ragged_norms_have_the_vendor_s_bits) {
    static float row[STEP_MAX_COLUMNS];
    for (int i = 0; i < 30; i++, free_buffers()) {
        int columns = RANDOM_PICK(3, 50, 513, 1539, 4099), rows = 2 + random_below(3);
        bool is_centred = i % 2;
        DType type = random_type();
        char *input = noise((int64_t)rows * columns, type, RANDOM_PICK(0, 100)),
             *result = noise((int64_t)rows * columns, type, 0);
        char *weight = noise(columns, type, 0), *bias = noise(columns, type, 0),
             *rstds = noise(rows, DTYPE_F32, 0);
        char line[OP_LINE_BYTES];
        const char *name = dtype_names[type];
        snprintf(line, sizeof line,
                 "chain dtype=f32 shape=%dx%d a_dtype=%s b_dtype=%s b=0x1 out1=1x0 %s.f32.%s%s%s",
                 rows, columns, name, name,
                 is_centred ? "steps=ragged_mean:a,ragged_rstd:a,normalise"
                            : "steps=ragged_rms_rstd:a,rescale",
                 name, is_centred ? ":a:1:2:b:c stores=2,3 c=0x1 c_dtype=" : ":a:1:b stores=1,2",
                 is_centred ? name : "");
        run_line(line, &(ChainArguments){
                           {input, weight, bias, [CHAIN_FIRST_OUTPUT] = rstds, result}, {0.25F}});
        for (int y = 0; y < rows; y++) {
            float lanes[MOST_LANES][3] = {0};
            read_row(input, type, (int64_t)y * columns, columns, row);
            vendor_moments(row, columns, lanes);
            float mean = lanes[0][0], variance = lanes[0][1] / lanes[0][2];
            float rstd = 1 / sqrtf((is_centred ? variance : fmaf(mean, mean, variance)) + 0.25F);
            expect_element(rstds, DTYPE_F32, y, rstd);
            for (int x = 0; x < columns; x++)
                expect_element(result, type, (int64_t)y * columns + x,
                               is_centred ? fmaf((row[x] - mean) * rstd, at(weight, type, x),
                                                 at(bias, type, x))
                                          : row[x] * rstd * at(weight, type, x));
        }
    }
}

TEST(a_batch_norm_s_forward_pass_is_a_step_in_either_layout) {
    for (int i = 0; i < 40; i++, free_buffers()) {
        ChannelOp norm = {.type = random_type(), .has_float_weight = (uint8_t)random_below(2)};
        int channels = RANDOM_PICK(3, 8, 64), inner = RANDOM_PICK(1, 1, 49, 64, 196);
        assert_true(channels_set_shape(&norm, 1 + random_below(7), channels, inner));
        int64_t count = norm.outer * norm.pitch;
        DType weights = channels_weight_type(&norm);
        ChannelArguments given = {.input = noise(count, norm.type, 0),
                                  .result = noise(count, norm.type, 0),
                                  .weight = noise(channels, weights, 0),
                                  .bias = noise(channels, weights, 0),
                                  .mean = noise(channels, DTYPE_F32, 0),
                                  .rstd = noise(channels, DTYPE_F32, 0)};
        Steps steps = {0};
        assert_true(channels_as_step(&norm, &given, &steps));
        run_launch(&steps);
        for (int64_t k = 0; k < count; k++) {
            int64_t channel = k / inner % channels;
            float centred = at(given.input, norm.type, k) - at(given.mean, DTYPE_F32, channel);
            expect_element(given.result, norm.type, k,
                           fmaf(at(given.weight, weights, channel) * centred,
                                at(given.rstd, DTYPE_F32, channel),
                                at(given.bias, weights, channel)));
        }
    }
}

TEST(a_roll_is_loaded_in_any_layout) {
    for (int i = 0; i < 60; i++, free_buffers()) {
        int period = RANDOM_PICK(7, 16, 96, 640), rows = 1 + random_below(9);
        int shift = i % 2 ? random_below(period) : random_below(period) / 4 * 4;
        DType type = random_type();
        uint32_t bytes = (uint32_t)dtype_bytes[type];
        char *input = noise((int64_t)rows * period, type, 0),
             *result = noise((int64_t)rows * period, type, 0);
        bool transposes = i % 3 == 0;
        char line[OP_LINE_BYTES];
        snprintf(line, sizeof line, "chain dtype=%s shape=%dx%d steps=roll:a,neg:1 a=%dx%d",
                 dtype_names[type], transposes ? period : rows, transposes ? rows : period,
                 transposes ? 1 : period, transposes ? period : 1);
        run_line(line, &(ChainArguments){{input, [CHAIN_FIRST_OUTPUT] = result},
                                         .roll = {input, divider_make((uint32_t)period * bytes),
                                                  (uint32_t)shift * bytes}});
        for (int y = 0; y < rows; y++)
            for (int x = 0; x < period; x++)
                expect_element(result, type, transposes ? x * rows + y : y * period + x,
                               -at(input, type, y * period + (x + shift) % period));
    }
}

TEST(what_the_kernel_cannot_run_is_declined) {
    static const struct {
        const char *line;
        Decline decline;
    } cases[] = {
        {"shape=4x12292 steps=softmax:a", DECLINE_TOO_LARGE},
        {"shape=4x6 steps=layer_norm:a", DECLINE_MISALIGNED},
        {"shape=4x12 steps=sum:a out1=1x0 order=8x2x1", DECLINE_MISALIGNED},
        {"shape=4x8 steps=neg:a,norm_mean out1=1x0", DECLINE_OPERANDS},
        {"shape=4x8 steps=rms_norm:a,norm_rstd,neg:2", DECLINE_OPERANDS},
        {"shape=32 steps=keep:a,keep:a a_dtype=u8", DECLINE_OPERANDS},
        {"shape=32 steps=keep:a", DECLINE_TYPES},
        {"shape=32 steps=neg:a,roll:1", DECLINE_OPERANDS},
        {"shape=32 steps=roll:a,add:1:a", DECLINE_OPERANDS},
        {"shape=4x6 steps=neg:a,ragged_rms_rstd:1 out1=1x0", DECLINE_OPERANDS},
        {"shape=4x8 steps=column_sum:a,neg:1 out1=1x0", DECLINE_OPERANDS},
        {"shape=4x8 steps=column_sum:a", DECLINE_OPERANDS},
        {"shape=4x8 steps=softmax:a,column_sum:1 out1=1x0", DECLINE_OPERANDS},
        {"shape=4x8 steps=softmax:a a_dtype=u8", DECLINE_TYPES},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(
            decline_of(cases[i].line, cuda_context_current()->device, rules_choose_at_any_cost),
            cases[i].decline);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_are_added_in_the_order_that_they_are_given),
        cmocka_unit_test(softmaxes_and_their_gradients_have_the_vendor_s_bits),
        cmocka_unit_test(short_sums_alone_have_the_vendor_s_bits),
        cmocka_unit_test(short_rows_alone_are_taken_where_the_vendor_s_lanes_idle),
        cmocka_unit_test(a_norm_and_its_gradient_have_the_same_bits_in_a_chain_and_alone),
        cmocka_unit_test(the_first_random_numbers_are_philox_s),
        cmocka_unit_test(each_of_the_vendor_s_threads_counts_through_its_own_sequence),
        cmocka_unit_test(a_chain_of_rows_gives_the_bits_of_its_parts),
        cmocka_unit_test(ragged_norms_have_the_vendor_s_bits),
        cmocka_unit_test(a_batch_norm_s_forward_pass_is_a_step_in_either_layout),
        cmocka_unit_test(a_roll_is_loaded_in_any_layout),
        cmocka_unit_test(what_the_kernel_cannot_run_is_declined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
