/* The kernel for all the gradients of a norm, bit for bit against the launches that it replaces. */
#include "dispatch/cuda/context.h"
#include "dispatch/dispatch.h"
#include "rules/chain/draft.h"
#include "tests/standin/standin.h"
#include "tests/unit/chains.h"
#include "tests/unit/floats.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    int rows, columns, strands;
    DType type, gradient_type;
    bool is_centred, has_weight, has_bias, adds, adds_first, narrows, keeps_wide;
    char *gradient, *input, *rstd, *mean, *weight, *addend;
} Case;

static const float factor = 0.75F;

static Case random_case(void) {
    Case test = {.strands = RANDOM_PICK(1, 4, 32), .type = random_type()};
    bool is_wide = test.type == DTYPE_F32;
    test.columns = RANDOM_PICK(128, 132, 384, 516, 1028, 2048, is_wide ? 768 : 2052);
    test.rows = 2 + random_below(test.strands == 32 ? 300 : 120000 / test.columns);
    test.gradient_type = is_wide ? random_type() : test.type;
    test.is_centred = random_below(3);
    test.has_weight = random_below(4);
    test.has_bias = test.is_centred && random_below(4);
    test.adds = random_below(2);
    test.adds_first = random_below(2);
    test.narrows = is_wide && random_below(2);
    test.keeps_wide = !test.narrows || random_below(2);
    int64_t count = (int64_t)test.rows * test.columns;
    test.gradient = noise(count, test.gradient_type, 0);
    test.input = noise(count, test.type, 0);
    test.addend = noise(count, test.type, 0);
    test.rstd = noise(test.rows, DTYPE_F32, 0);
    test.mean = noise(test.rows, DTYPE_F32, 0);
    test.weight = noise(test.columns, test.type, 0);
    return test;
}

typedef struct {
    ChainOp *chain;
    ChainArguments *arguments;
} Maker;

static uint8_t place(Maker maker, int at, char *base, DType type, int row, int column) {
    maker.chain->operand[at].type = type;
    maker.chain->axis[0].stride[at] = (uint32_t)row;
    maker.chain->axis[1].stride[at] = (uint32_t)column;
    maker.arguments->base[at] = base;
    return (uint8_t)at;
}

static uint8_t input(Maker maker, char *base, DType type, int row, int column) {
    return place(maker, maker.chain->inputs++, base, type, row, column);
}

static uint8_t step(Maker maker, ChainInstruction instruction) {
    maker.chain->instruction[maker.chain->instructions] = instruction;
    return CHAIN_FIRST_RESULT + maker.chain->instructions++;
}

static void store(Maker maker, uint8_t value, char *base, int row) {
    maker.chain->stored[maker.chain->outputs] = value;
    place(maker, CHAIN_FIRST_OUTPUT + maker.chain->outputs++, base,
          chain_value_type(maker.chain, value), row, 1);
}

typedef struct {
    char *wide, *narrow, *weight, *bias;
} Results;

/* Without `is_whole`, the chain has only the input's gradient, which the interpreter runs. */
static void run_chain(const Case *test, bool is_whole, const Results *results) {
    CudaCall call = {{cuda_context_current()}, .chain.scalar = {factor}};
    Op op;
    op_init(&op, OP_CHAIN, call.queue.context->device);
    op.chain = (ChainOp){.rank = 2,
                         .scratch_bytes = REDUCE_DEFAULT_SCRATCH,
                         .axis = {{test->rows}, {test->columns}}};
    Maker maker = {&op.chain, &call.chain};
    DType type = test->type;
    uint8_t operands[ROW_FUNCTION_MAX_INPUTS] = {
        input(maker, test->gradient, test->gradient_type, test->columns, 1),
        input(maker, test->input, type, test->columns, 1),
        input(maker, test->rstd, DTYPE_F32, 1, 0)};
    if (test->is_centred)
        operands[3] = input(maker, test->mean, DTYPE_F32, 1, 0);
    if (test->gradient_type != type)
        operands[0] = step(maker, (ChainInstruction){FUNCTION_COPY, type, type});
    ChainInstruction backward = {
        FUNCTION_RMS_NORM_BACKWARD + 2 * test->is_centred + test->has_weight, DTYPE_F32, type};
    ChainInstruction of_weight = {FUNCTION_RMS_WEIGHT_GRADIENT + test->is_centred, DTYPE_F32, type};
    memcpy(backward.input, operands, sizeof operands);
    memcpy(of_weight.input, operands, sizeof operands);
    if (test->has_weight)
        backward.input[3 + test->is_centred] = input(maker, test->weight, type, 0, 1);
    uint8_t wide = step(maker, backward);
    if (is_whole) {
        assert_true(reduce_set_order(test->strands, 1, &op.chain.column_order));
        store(maker, step(maker, of_weight), results->weight, 0);
    }
    if (is_whole && test->has_bias)
        store(
            maker,
            step(maker, (ChainInstruction){FUNCTION_BIAS_GRADIENT, DTYPE_F32, type, {operands[0]}}),
            results->bias, 0);
    if (test->adds) {
        ChainInstruction add = {FUNCTION_ADD, type, type, {wide, wide}};
        add.input[test->adds_first] = input(maker, results->wide, type, test->columns, 1);
        wide = step(maker, add);
    }
    if (test->keeps_wide)
        store(maker, wide, results->wide, test->columns);
    DType narrow = test->rows % 2 ? DTYPE_F16 : DTYPE_BF16;
    if (test->narrows)
        store(maker, step(maker, (ChainInstruction){FUNCTION_COPY, type, narrow, {wide}}),
              results->narrow, test->columns);
    expect_line_to_read_back(&op);
    run_as(RULE_FUSE_ROWS, &op, &call);
    assert_int_equal(strstr(standin_last_kernel(), "norm_gradients") != NULL, is_whole);
}

static float halved(float *sums, int count) {
    for (int half = count / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            sums[i] += sums[i + half];
    return sums[0];
}

static void expect_parameters(const Case *test, const Results *results) {
    for (int column = 0; column < test->columns; column++) {
        float weight[GRADIENTS_MAX_STRANDS] = {0}, bias[GRADIENTS_MAX_STRANDS] = {0};
        for (int row = 0, i = column; row < test->rows; row++, i += test->columns) {
            int strand = row / 8 % test->strands;
            float gradient = at(test->gradient, test->gradient_type, i);
            float mean = test->is_centred ? at(test->mean, DTYPE_F32, row) : 0;
            weight[strand] = fmaf(gradient * (at(test->input, test->type, i) - mean),
                                  at(test->rstd, DTYPE_F32, row), weight[strand]);
            bias[strand] += gradient;
        }
        expect_element(results->weight, test->type, column, halved(weight, test->strands));
        if (test->has_bias)
            expect_element(results->bias, test->type, column, halved(bias, test->strands));
    }
}

TEST(one_kernel_gives_all_gradients_in_the_vendor_s_orders) {
    for (int i = 0; i < 60; i++, free_buffers()) {
        Case test = random_case();
        size_t count = (size_t)test.rows * (size_t)test.columns;
        size_t bytes = count * (size_t)dtype_bytes[test.type];
        Results results[2];
        for (int is_whole = 0; is_whole < 2; is_whole++) {
            results[is_whole] =
                (Results){memcpy(noise((int64_t)count, test.type, 0), test.addend, bytes),
                          noise((int64_t)count, DTYPE_F16, 0), noise(test.columns, test.type, 0),
                          noise(test.columns, test.type, 0)};
            run_chain(&test, is_whole, &results[is_whole]);
        }
        assert_memory_equal(results[0].wide, results[1].wide, bytes);
        if (test.narrows)
            assert_memory_equal(results[0].narrow, results[1].narrow, count * sizeof(uint16_t));
        expect_parameters(&test, &results[1]);
    }
}

TEST(other_chains_with_a_parameter_s_gradient_are_declined) {
    static const struct {
        const char *shape, *steps, *rest;
        Decline decline;
    } cases[] = {
        {"64x128", "", "", DECLINE_NONE},
        {"64x128", ",neg:1", "", DECLINE_OPERANDS},
        {"64x128", ",add:1:1", "", DECLINE_OPERANDS},
        {"64x128", ",add:1:d", "d=1x64", DECLINE_OPERANDS},
        {"64x128", "", "b=256x1", DECLINE_OPERANDS},
        {"64x128", "", "a_offset=4", DECLINE_MISALIGNED},
        {"64x128", "", "scratch=1024", DECLINE_SCRATCH_CAP},
        {"64x2052", "", "", DECLINE_TOO_LARGE},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        char line[OP_LINE_BYTES];
        snprintf(line, sizeof line,
                 "shape=%s steps=rms_norm_backward:a:b:c,norm_weight_gradient:a:b:c%s stores=2,%d "
                 "c=1x0 out1=0x1 column_order=8x1 %s",
                 cases[i].shape, cases[i].steps, *cases[i].steps ? 3 : 1, cases[i].rest);
        assert_int_equal(decline_of(line, cuda_context_current()->device, rules_choose),
                         cases[i].decline);
    }
}

typedef const char *Bases[1 + ROW_FUNCTION_MAX_INPUTS];

static void add_matrix_step(Graph *graph, Function function, const Bases bases, bool is_sum) {
    enum {
        ROWS = 64,
        COLUMNS = 128
    };
    Steps steps = {0};
    StepValues values = {0};
    Step *step = steps_add(&steps, function, ROWS, COLUMNS);
    for (int i = 0; i <= function_info[function].inputs; i++) {
        bool is_rstd = i == 3;
        step_add_operand(step, bases[i], DTYPE_F32,
                         is_rstd        ? 1
                         : !i && is_sum ? 0
                                        : COLUMNS,
                         !is_rstd);
        values.of[i] = (ValueId)(uintptr_t)bases[i];
    }
    graph_add(graph, step, &values, false);
}

/* The block that adds up a column is not the one that stores its rows. */
TEST(the_add_may_overwrite_its_addend_but_no_operand_of_the_norm) {
    static char memory[7][sizeof(float) * 64 * 128];
    static Graph graph;
    const char *gradient = memory[0], *x = memory[1], *rstd = memory[2], *addend = memory[3];
    const char *of_input = memory[4], *of_weight = memory[5];
    const char *targets[] = {addend, memory[6], gradient, x};
    for (int i = 0; i < COUNT_OF(targets); i++) {
        graph_clear(&graph);
        add_matrix_step(&graph, FUNCTION_RMS_NORM_BACKWARD, (Bases){of_input, gradient, x, rstd},
                        false);
        add_matrix_step(&graph, FUNCTION_RMS_WEIGHT_GRADIENT, (Bases){of_weight, gradient, x, rstd},
                        true);
        add_matrix_step(&graph, FUNCTION_ADD, (Bases){targets[i], addend, of_input}, false);
        graph_link(&graph, STEP_BIT(0));
        Draft draft = draft_of(&graph, graph_steps(&graph));
        assert_int_equal(graph.node->space, draft.steps);
        assert_int_equal(draft_is_legal(&draft), i < 2);
    }
}

TEST(a_group_norm_s_gradient_rounds_as_the_vendor_s_does) {
    for (int i = 0; i < 12; i++, free_buffers()) {
        DType type = random_type();
        int groups = 3, planes = 2, plane = RANDOM_PICK(49, 64, 400),
            count = groups * planes * plane;
        char *gradient = noise(count, type, 0), *x = noise(count, type, 0);
        char *c1 = noise((int64_t)groups * planes, DTYPE_F32, 0), *c2 = noise(groups, DTYPE_F32, 0);
        char *c3 = noise(groups, DTYPE_F32, 0), *result = noise(count, type, 0);
        char line[OP_LINE_BYTES];
        const char *name = dtype_names[type];
        snprintf(line, sizeof line,
                 "chain dtype=f32 shape=%dx%dx%d steps=group_gradient.f32.%s:a:b:c:d:e a_dtype=%s "
                 "b_dtype=%s c=%dx1x0 d=1x0x0 e=1x0x0",
                 groups, planes, plane, name, name, name, planes);
        run_line(line,
                 &(ChainArguments){{gradient, x, c1, c2, c3, [CHAIN_FIRST_OUTPUT] = result}, {1}});
        for (int k = 0; k < count; k++) {
            int group = k / plane / planes;
            float sum = fmaf(at(gradient, type, k), at(c1, DTYPE_F32, k / plane),
                             at(x, type, k) * at(c2, DTYPE_F32, group));
            expect_element(result, type, k, sum + at(c3, DTYPE_F32, group));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_kernel_gives_all_gradients_in_the_vendor_s_orders),
        cmocka_unit_test(other_chains_with_a_parameter_s_gradient_are_declined),
        cmocka_unit_test(the_add_may_overwrite_its_addend_but_no_operand_of_the_norm),
        cmocka_unit_test(a_group_norm_s_gradient_rounds_as_the_vendor_s_does),
    };
    dispatch_policy();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
