/* Chains with rows and dropouts, through the rule and the kernel's own source. The references play
 * the vendor's threads one by one. Operands are allocated to the byte, so the sanitizer sees any
 * stray access. */
#include "dispatch/cuda/run/run.h"
#include "rules/chain/build.h"
#include "rules/op/row_order.h"
#include "rules/tensor/arithmetic.h"
#include "tests/standin/standin.h"
#include "tests/unit/floats.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LANES = 32 * ROW_MOST_SETS,
    MOST_BUFFERS = 32
};

static char *buffers[MOST_BUFFERS];
static int buffer_count;

static char *noise(int64_t count, DType type, double centre) {
    char *data = buffers[buffer_count++] = malloc((size_t)(count * dtype_bytes[type]));
    for (int64_t i = 0; i < count; i++)
        store_float(data + i * dtype_bytes[type], type,
                    centre + (random_below(20001) - 10000) / 3001.0);
    return data;
}

static void free_buffers(void) {
    while (buffer_count)
        free(buffers[--buffer_count]);
}

static float at(const char *data, DType type, int64_t index) {
    return (float)load_float(data + index * dtype_bytes[type], type);
}

static DType random_type(void) {
    return RANDOM_PICK(DTYPE_F32, DTYPE_F32, DTYPE_BF16, DTYPE_F16);
}

static void expect_element(const char *data, DType type, int64_t index, float expected) {
    float rounded = type == DTYPE_F32 ? expected : (float)round_to_type(expected, type);
    float found = at(data, type, index);
    if (found != rounded && !(isnan(found) && isnan(rounded)))
        fail_msg("element %ld is %a, not %a", index, found, rounded);
}

static void run_as(RuleId rule, const Op *op, const CudaCall *call) {
    Decision decision;
    rules_choose_at_any_cost(op, &decision);
    assert_int_equal(decision.decline, DECLINE_NONE);
    assert_int_equal(decision.plan.rule, rule);
    assert_int_equal(cuda_run(call, op, &decision.plan), DECLINE_NONE);
}

/* The op goes through its line, which must read back as the same op. */
static void run_launch(const Steps *steps) {
    CudaCall call = {{cuda_context_current()}};
    Op op, parsed;
    op_init(&op, OP_CHAIN, call.queue.context->device);
    chain_of_launch(steps->step, steps->count, &op.chain, &call.chain);
    char line[OP_LINE_BYTES];
    TextBuffer buffer = TEXT_BUFFER(line);
    op_print(&op, &buffer);
    parse_op(line, op.device, &parsed);
    assert_memory_equal(&parsed, &op, op_key_bytes(&op));
    run_as(RULE_FUSE_ROWS, &op, &call);
    assert_string_equal(standin_last_kernel(), "shunt_chain_rows");
}

static void run_line(const char *line, const ChainArguments *arguments) {
    CudaCall call = {{cuda_context_current()}, .chain = *arguments};
    Op op;
    parse_op(line, call.queue.context->device, &op);
    chain_set_addresses(&op.chain, arguments);
    run_as(chain_needs_rows_kernel(&op.chain) ? RULE_FUSE_ROWS : RULE_FUSE_MAP, &op, &call);
}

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

/* The first row is wholly masked, the second partly, and the third holds a NaN. */
static void plant_extremes(char *source, DType type, int columns) {
    for (int i = 0; i < 2 * columns - 1; i++)
        store_float(source + (ptrdiff_t)i * dtype_bytes[type], type, -INFINITY);
    store_float(source + (ptrdiff_t)(2 * columns + random_below(columns)) * dtype_bytes[type], type,
                NAN);
}

TEST(softmaxes_and_their_gradients_have_the_vendor_s_bits) {
    for (int i = 0; i < 60; i++, free_buffers()) {
        Function function = FUNCTION_SOFTMAX + i % 4;
        int columns = RANDOM_PICK(2, 3, 7, 16, 17, 49, 64, 197, 512, 1000, 2048);
        int rows = 4 + random_below(MAX(2000 / columns, 2));
        DType type = random_type(), result_type = RANDOM_PICK(DTYPE_F32, type);
        char *operands[] = {noise((int64_t)rows * columns, result_type, 0),
                            noise((int64_t)rows * columns, type, 0),
                            noise((int64_t)rows * columns, type, -3)};
        plant_extremes(operands[1], type, columns);
        Steps steps = {0};
        Step *step = steps_add(&steps, function, rows, columns);
        for (int k = 0; k <= MIN(function_info[function].inputs, 2); k++)
            step_add_operand(step, operands[k], k ? type : result_type, (uint32_t)columns, 1);
        run_launch(&steps);
        for (int64_t first = 0; first < (int64_t)rows * columns; first += columns) {
            float row[2048], outputs[2048];
            read_row(operands[1], type, first, columns, row);
            read_row(operands[2], type, first, columns, outputs);
            vendor_softmax(function, columns, row, step->operands == 3 ? outputs : NULL);
            for (int x = 0; x < columns; x++)
                expect_element(operands[0], result_type, first + x, row[x]);
        }
    }
}

static void expect_short_rows(Function function, int rows, int columns, RowOrder order) {
    bool is_sum = function_is_sum(function);
    DType type = random_type(), result_type = RANDOM_PICK(DTYPE_F32, type);
    char *source = noise((int64_t)rows * columns, type, 1);
    char *result = noise((int64_t)rows * (is_sum ? 1 : columns), result_type, 0);
    if (rows > 3)
        plant_extremes(source, type, columns);
    Steps steps = {0};
    Step *step = steps_add(&steps, function, rows, columns);
    step_add_operand(step, result, result_type, is_sum ? 1 : (uint32_t)columns, !is_sum);
    step_add_operand(step, source, type, (uint32_t)columns, 1);
    step->formula.scalar[0] = function == FUNCTION_MEAN ? 0.3F : 1;
    step->order = order;

    CudaCall call = {{cuda_context_current()}};
    Op op;
    op_init(&op, OP_CHAIN, call.queue.context->device);
    op.policy.enabled = RULE_BIT(RULE_REDUCE_SHORT);
    chain_of_launch(step, 1, &op.chain, &call.chain);
    run_as(RULE_REDUCE_SHORT, &op, &call);
    for (int y = 0; y < rows; y++) {
        float row[2048];
        read_row(source, type, (int64_t)y * columns, columns, row);
        if (is_sum) {
            float sum = vendor_sum(row, columns, order);
            expect_element(result, result_type, y, sum * step->formula.scalar[0]);
            continue;
        }
        vendor_softmax(function, columns, row, NULL);
        for (int x = 0; x < columns; x++)
            expect_element(result, result_type, (int64_t)y * columns + x, row[x]);
    }
}

TEST(short_rows_alone_have_the_vendor_s_bits) {
    for (int i = 0; i < 90; i++, free_buffers()) {
        Function function = RANDOM_PICK(FUNCTION_SUM, FUNCTION_MEAN, FUNCTION_SOFTMAX);
        int columns = i % 2 ? 2 + random_below(126) : RANDOM_PICK(3, 6, 8, 16, 24, 49, 64, 120);
        RowOrder order = {0};
        if (function_is_sum(function)) {
            order.joins_neighbours = (uint8_t)random_below(2);
            assert_true(row_order_set(1, RANDOM_PICK(1, 2, 4, 16, 32), 1, &order));
        } else if (i % 3 == 0) {
            columns = RANDOM_PICK(197, 256, 512, 1000, 1023, 1024);
        }
        expect_short_rows(function, 2 + random_below(20000 / columns), columns, order);
    }
}

static Decline decline_of(const char *fields, const Device *device,
                          void (*choose)(const Op *, Decision *)) {
    char line[OP_LINE_BYTES];
    snprintf(line, sizeof line, "chain dtype=f32 %s", fields);
    Op op;
    Decision decision;
    parse_op(line, device, &op);
    choose(&op, &decision);
    return decision.decline;
}

TEST(short_rows_wait_to_be_enabled_and_leave_other_layouts_alone) {
    static const struct {
        const char *fields;
        Decline decline;
    } cases[] = {
        {"shape=5000000x3 steps=sum:a out1=1x0 order=1x2x1", DECLINE_UNMEASURED},
        {"shape=100000x197 steps=softmax:a", DECLINE_UNMEASURED},
        {"shape=100x197 steps=softmax:a", DECLINE_TOO_SMALL},
        {"shape=100000x197 steps=softmax:a a_offset=4", DECLINE_MISALIGNED},
        {"shape=100000x197 steps=softmax:a a=200x1", DECLINE_VENDOR_IS_FAST},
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
        cmocka_unit_test(short_rows_alone_have_the_vendor_s_bits),
        cmocka_unit_test(short_rows_wait_to_be_enabled_and_leave_other_layouts_alone),
        cmocka_unit_test(a_norm_and_its_gradient_have_the_same_bits_in_a_chain_and_alone),
        cmocka_unit_test(the_first_random_numbers_are_philox_s),
        cmocka_unit_test(each_of_the_vendor_s_threads_counts_through_its_own_sequence),
        cmocka_unit_test(a_chain_of_rows_gives_the_bits_of_its_parts),
        cmocka_unit_test(what_the_kernel_cannot_run_is_declined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
