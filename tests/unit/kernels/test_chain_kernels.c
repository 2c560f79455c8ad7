/* Random chains through the rule and the interpreter's own source, against a reference that takes
 * one element and one instruction at a time. Operands are allocated to the byte, so the sanitizer
 * sees any stray access. */
#include "dispatch/cuda/run/run.h"
#include "rules/chain/geometry.h"
#include "rules/tensor/arithmetic.h"
#include "tests/standin/standin.h"
#include "tests/unit/floats.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>

enum {
    CASES = 400,
    MOST_RESULTS = 9000 /* This bounds a case's elements times its instructions. */
};

typedef struct {
    Op op;
    Device device;
    CudaCall call;
    bool tidy; /* Operands are aligned, and have no gaps. */
    char *allocation[CHAIN_MAX_OPERANDS];
    char *before[CHAIN_MAX_OPERANDS]; /* These are copies of the operands from before the launch. */
} Case;

static DType random_float_type(void) {
    return RANDOM_PICK(DTYPE_F32, DTYPE_F32, DTYPE_BF16, DTYPE_BF16, DTYPE_F16);
}

static DType random_type(void) {
    return random_below(6) ? random_float_type() : DTYPE_BOOL;
}

/* These cover every way in which the interpreter takes a function's inputs and scalars. */
static Function random_plain_function(void) {
    return RANDOM_PICK(FUNCTION_COPY, FUNCTION_CAST, FUNCTION_FILL, FUNCTION_NEGATE, FUNCTION_ADD,
                       FUNCTION_ADD, FUNCTION_ADD, FUNCTION_ADD_SCALAR, FUNCTION_MULTIPLY,
                       FUNCTION_MULTIPLY, FUNCTION_MULTIPLY_SCALAR, FUNCTION_SCALAR_MULTIPLY,
                       FUNCTION_ADDCMUL, FUNCTION_WHERE, FUNCTION_MASKED_FILL, FUNCTION_LESS,
                       FUNCTION_GREATER_SCALAR, FUNCTION_DIVIDE, FUNCTION_ADDCDIV, FUNCTION_TANH,
                       FUNCTION_SCALAR_DIVIDE, FUNCTION_LEAKY_RELU_BACKWARD);
}

static float plain_function(Function function, const float *input, const float *scalar) {
    float a = input[0], b = input[1], c = input[2];
    switch (function) {
    case FUNCTION_FILL:
        return scalar[0];
    case FUNCTION_NEGATE:
        return -a;
    case FUNCTION_ADD:
        return fmaf(scalar[0], b, a);
    case FUNCTION_ADD_SCALAR:
        return fmaf(scalar[1], scalar[0], a);
    case FUNCTION_MULTIPLY:
        return a * b;
    case FUNCTION_MULTIPLY_SCALAR:
    case FUNCTION_SCALAR_MULTIPLY:
        return a * scalar[0];
    case FUNCTION_ADDCMUL:
        return fmaf(scalar[0], b * c, a);
    case FUNCTION_WHERE:
        return a != 0 ? b : c;
    case FUNCTION_MASKED_FILL:
        return b != 0 ? scalar[0] : a;
    case FUNCTION_LESS:
        return (float)(a < b);
    case FUNCTION_GREATER_SCALAR:
        return (float)(a > scalar[0]);
    case FUNCTION_DIVIDE:
        return a / b;
    case FUNCTION_ADDCDIV:
        return fmaf(scalar[0], b / c, a);
    case FUNCTION_TANH:
        return tanhf(a);
    case FUNCTION_SCALAR_DIVIDE:
        return scalar[0] / a;
    case FUNCTION_LEAKY_RELU_BACKWARD:
        return a > 0 ? b : b * scalar[0];
    default:
        return a;
    }
}

static int random_value(const ChainOp *chain) {
    if (chain->instructions && random_below(2))
        return CHAIN_FIRST_RESULT + chain->instructions - 1;
    int index = random_below(chain->inputs + chain->instructions);
    return index < chain->inputs ? index : CHAIN_FIRST_RESULT + index - chain->inputs;
}

static void choose_instructions(Case *test, Function (*random_function)(void)) {
    ChainOp *chain = &test->op.chain;
    DType usual = random_float_type();
    chain->inputs = (uint8_t)RANDOM_PICK(0, 1, 1, 2, 2, 3, 3, 5, 8);
    for (int input = 0; input < chain->inputs; input++)
        chain->operand[input].type = random_below(2) ? usual : random_type();
    for (int left = RANDOM_PICK(1, 2, 3, 4, 6, 10, 20, 32); left; left--) {
        Function function = chain->inputs + chain->instructions ? random_function() : FUNCTION_FILL;
        DType compute = random_below(8) ? usual : random_float_type();
        DType type = random_below(8) ? function_result_type(function, compute) : random_type();
        ChainInstruction instruction = {function, compute, type};
        for (int i = 0; i < function_info[function].inputs; i++)
            instruction.input[i] = (uint8_t)random_value(chain);
        chain->instruction[chain->instructions++] = instruction;
    }
    chain->outputs = (uint8_t)RANDOM_PICK(1, 1, 2, 3, 8);
    for (int output = 0; output < chain->outputs; output++) {
        int instruction = output ? random_below(chain->instructions) : chain->instructions - 1;
        chain->stored[output] = (uint8_t)(CHAIN_FIRST_RESULT + instruction);
        chain->operand[CHAIN_FIRST_OUTPUT + output].type = chain->instruction[instruction].type;
    }
}

static void choose_shape(Case *test) {
    ChainOp *chain = &test->op.chain;
    chain->rank = (uint8_t)RANDOM_PICK(1, 2, 2, 2, 3, 3, 4, 8);
    for (int axis = 0; axis < chain->rank; axis++)
        chain->axis[axis].size = axis < chain->rank - 3 ? 1 + random_below(3)
                                 : test->tidy ? RANDOM_PICK(4, 8, 12, 32, 64, 100, 256, 2048)
                                              : RANDOM_PICK(1, 2, 3, 8, 17, 49, 64, 255, 1031);
    while (chain_elements(chain) * (chain->instructions + chain->outputs) > MOST_RESULTS) {
        ChainAxis *axis = &chain->axis[random_below(chain->rank)];
        axis->size = (axis->size + 1) / 2;
    }
}

static void choose_strides(Case *test, int operand) {
    ChainOp *chain = &test->op.chain;
    int order[CHAIN_MAX_RANK] = {0};
    for (int i = 0; i < chain->rank; i++)
        order[i] = chain->rank - 1 - i;
    if (operand != CHAIN_FIRST_OUTPUT && !random_below(5))
        random_order(order, chain->rank);
    bool broadcast = operand < CHAIN_FIRST_OUTPUT && !random_below(3);
    uint32_t span = test->tidy ? 1 : (uint32_t)RANDOM_PICK(1, 1, 1, 1, 1, 1, 2);
    for (int i = 0; i < chain->rank; i++) {
        ChainAxis *axis = &chain->axis[order[i]];
        axis->stride[operand] = broadcast && random_below(2) ? 0 : span;
        if (axis->stride[operand])
            span =
                span * (uint32_t)axis->size + (test->tidy ? 0 : (uint32_t)RANDOM_PICK(0, 0, 1, 3));
    }
}

static size_t span_of(const ChainOp *chain, int operand) {
    Layout view;
    chain_view(chain, operand, &view);
    return (size_t)layout_span_bytes(&view);
}

static void allocate(Case *test, int operand) {
    DType type = test->op.chain.operand[operand].type;
    size_t size = (size_t)dtype_bytes[type];
    size_t offset = test->tidy ? 0 : size * (size_t)RANDOM_PICK(0, 0, 0, 1, 2, 3, 4);
    size_t bytes = offset + span_of(&test->op.chain, operand);
    char *data = test->allocation[operand] = malloc(bytes);
    for (size_t i = 0; i < bytes; i += size) {
        uint64_t bits = random_bits();
        if (type == DTYPE_BOOL)
            data[i] = (char)RANDOM_PICK(0, 0, 0, 1, 2, 128);
        else if (operand >= CHAIN_FIRST_OUTPUT || !random_below(20))
            memcpy(data + i, &bits, size);
        else
            store_float(data + i, type, (random_below(2001) - 1000) / 377.0);
    }
    ASAN_POISON_MEMORY_REGION(data, offset);
    test->call.chain.base[operand] = data + offset;
}

/* Puts output i on input i, if that has elements of its size and no broadcast. */
static bool put_in_place(Case *test, int operand) {
    ChainOp *chain = &test->op.chain;
    int input = operand - CHAIN_FIRST_OUTPUT;
    if (input < 0 || input >= chain->inputs ||
        dtype_bytes[chain->operand[input].type] != dtype_bytes[chain->operand[operand].type])
        return false;
    for (int axis = 0; axis < chain->rank; axis++)
        if (!(chain->axis[axis].stride[operand] = chain->axis[axis].stride[input]))
            return false;
    test->call.chain.base[operand] = test->call.chain.base[input];
    return true;
}

static void start_case(Case *test) {
    *test = (Case){.call.queue.context = cuda_context_current(), .tidy = random_below(2)};
    test->device = *test->call.queue.context->device;
    test->device.chain.large_sm_elements = RANDOM_PICK(0, 0, 1 << 20);
    test->device.copy_bytes_per_us *= 100; /* Instructions are then every chain's limit. */
    op_init(&test->op, OP_CHAIN, &test->device);
    /* Every type holds these scalars exactly, as it must those that become results. */
    for (int i = 0; i < CHAIN_MAX_SCALARS; i++)
        test->call.chain.scalar[i] = (float)(random_below(81) - 40) / 16;
}

static void make_operands(Case *test) {
    ChainOp *chain = &test->op.chain;
    choose_shape(test);
    CHAIN_FOR_OPERANDS (operand, chain) {
        if (random_below(2) || !put_in_place(test, operand)) {
            choose_strides(test, operand);
            allocate(test, operand);
        }
        size_t span = span_of(chain, operand);
        test->before[operand] = memcpy(malloc(span), test->call.chain.base[operand], span);
    }
    chain_set_addresses(chain, &test->call.chain);
}

static void make_case(Case *test, Function (*random_function)(void)) {
    start_case(test);
    choose_instructions(test, random_function);
    make_operands(test);
}

static void free_case(Case *test) {
    for (int operand = 0; operand < CHAIN_MAX_OPERANDS; operand++) {
        free(test->allocation[operand]);
        free(test->before[operand]);
    }
}

static int64_t offset_of(const ChainOp *chain, int operand, int64_t element) {
    int64_t offset = 0;
    for (int axis = chain->rank - 1; axis >= 0; element /= chain->axis[axis--].size)
        offset += element % chain->axis[axis].size * chain->axis[axis].stride[operand];
    return offset * dtype_bytes[chain->operand[operand].type];
}

static void fail_case(const Case *test, int operand) {
    char line[OP_LINE_BYTES];
    TextBuffer buffer = TEXT_BUFFER(line);
    op_print(&test->op, &buffer);
    fail_msg("output %d is wrong for: %s", operand - CHAIN_FIRST_OUTPUT + 1, line);
}

static float converted(float value, DType type) {
    return type == DTYPE_BOOL  ? (float)(value != 0)
           : type == DTYPE_F32 ? value
                               : (float)round_to_type(value, type);
}

static float load(const char *address, DType type) {
    return type == DTYPE_BOOL ? (float)(*address != 0) : (float)load_float(address, type);
}

static void compute_element(const Case *test, int64_t element, float *value) {
    const ChainOp *chain = &test->op.chain;
    const float *scalar = test->call.chain.scalar;
    for (int input = 0; input < chain->inputs; input++)
        value[input] = load(test->before[input] + offset_of(chain, input, element),
                            chain->operand[input].type);
    for (int i = 0; i < chain->instructions; i++) {
        ChainInstruction step = chain->instruction[i];
        float input[FUNCTION_MAX_INPUTS] = {0};
        for (int k = 0; k < function_info[step.function].inputs; k++)
            input[k] = converted(value[step.input[k]],
                                 function_input_type(step.function, step.compute, k));
        float result = plain_function(step.function, input, scalar);
        result = converted(result, function_result_type(step.function, step.compute));
        value[CHAIN_FIRST_RESULT + i] = converted(result, step.type);
        scalar += function_info[step.function].scalars;
    }
}

/* Turns each output's copy into the right answer, and compares all of it, gaps included. Any NaN
 * will do for a NaN. */
static void check_against_reference(Case *test) {
    const ChainOp *chain = &test->op.chain;
    int end = CHAIN_FIRST_OUTPUT + chain->outputs;
    for (int64_t element = chain_elements(chain) - 1; element >= 0; element--) {
        float value[CHAIN_MAX_VALUES];
        compute_element(test, element, value);
        for (int operand = CHAIN_FIRST_OUTPUT; operand < end; operand++) {
            DType type = chain->operand[operand].type;
            float result = value[chain->stored[operand - CHAIN_FIRST_OUTPUT]];
            int64_t offset = offset_of(chain, operand, element);
            const char *actual = test->call.chain.base[operand] + offset;
            if (type == DTYPE_BOOL)
                test->before[operand][offset] = (char)result;
            else if (isnan(result) && isnan(load(actual, type)))
                memcpy(test->before[operand] + offset, actual, (size_t)dtype_bytes[type]);
            else
                store_float(test->before[operand] + offset, type, result);
        }
    }
    for (int operand = CHAIN_FIRST_OUTPUT; operand < end; operand++)
        if (memcmp(test->before[operand], test->call.chain.base[operand],
                   span_of(chain, operand)) != 0)
            fail_case(test, operand);
}

/* Returns false for a chain that needs more turns or slots than a program has. */
static bool run(const Op *op, const CudaCall *call, ChainPlan *plan) {
    Decision decision;
    rules_choose_at_any_cost(op, &decision);
    if (decision.decline == DECLINE_TOO_LARGE && op->chain.instructions > 16)
        return false;
    assert_int_equal(decision.decline, DECLINE_NONE);
    assert_int_equal(decision.plan.rule, RULE_FUSE_MAP);
    assert_int_equal(cuda_run(call, op, &decision.plan), DECLINE_NONE);
    assert_string_equal(standin_last_kernel(), kernel_names[decision.plan.chain.launch.kernel]);
    *plan = decision.plan.chain;
    return true;
}

TEST(random_chains_match_the_reference_in_every_tiling) {
    int small = 0, large = 0, along = 0, down = 0, far = 0, transposing = 0, spread = 0;
    int in_place = 0, reused = 0;
    for (int i = 0; i < CASES; i++) {
        Case test;
        ChainPlan plan;
        make_case(&test, random_plain_function);
        if (run(&test.op, &test.call, &plan)) {
            check_against_reference(&test);
            bool is_transposed = chain_transposed_axis(&test.op.chain) >= 0;
            small += plan.launch.kernel == KERNEL_chain_small;
            large += plan.launch.kernel == KERNEL_chain_large;
            along += plan.geometry.quad_step.x > 0;
            down += !is_transposed && plan.geometry.quad_step.y > 0;
            far += !is_transposed && plan.geometry.inner_planes.divisor > 1;
            transposing += is_transposed;
            spread += plan.geometry.element_step.x != 1;
            for (uint32_t k = 0; k < CHAIN_MAX_INPUTS; k++)
                reused += plan.program.load[k].is_reused;
            in_place += !test.allocation[CHAIN_FIRST_OUTPUT];
        }
        free_case(&test);
    }
    assert_true(MIN(MIN(small, large), MIN(along, down)) > 30);
    assert_true(MIN(MIN(transposing, spread), in_place) > 30 && MIN(far, reused) > 0);
}

/* Makes a chain of one, and the map that computes the same. */
static void make_map_case(Case *test, Op *op, CudaCall *call) {
    start_case(test);
    ChainOp *chain = &test->op.chain;
    Function function = RANDOM_PICK(FUNCTION_FILL, FUNCTION_TANH, FUNCTION_GREATER_SCALAR,
                                    FUNCTION_MASKED_FILL, FUNCTION_ADDCDIV);
    DType compute = random_float_type();
    DType type = function_result_type(function, compute);
    *chain = (ChainOp){.inputs = function_info[function].inputs,
                       .outputs = 1,
                       .instructions = 1,
                       .operand[CHAIN_FIRST_OUTPUT].type = type,
                       .stored = {CHAIN_FIRST_RESULT},
                       .instruction = {{function, compute, type, {0, 1, 2}}}};
    for (int input = 0; input < chain->inputs; input++)
        chain->operand[input].type = function_input_type(function, compute, input);
    make_operands(test);

    op_init(op, OP_MAP, &test->device);
    op->map = (MapOp){.function = function, .compute = compute};
    *call = (CudaCall){test->call.queue};
    memcpy(call->map.scalar, test->call.chain.scalar, sizeof call->map.scalar);
    Layout views[MAP_MAX_OPERANDS];
    for (int operand = 0; operand <= chain->inputs; operand++) {
        int place = operand ? operand - 1 : CHAIN_FIRST_OUTPUT;
        chain_view(chain, place, &views[operand]);
        op->map.type[operand] = chain->operand[place].type;
        call->map.base[operand] = test->call.chain.base[place];
    }
    map_set_views(&op->map, views);
    map_set_addresses(&op->map, call->map.base);
}

TEST(a_function_without_a_map_kernel_runs_under_the_permute_rules) {
    int fired[RULE_COUNT] = {0};
    for (int i = 0; i < CASES / 5; i++) {
        Case test;
        Op op;
        CudaCall call;
        Decision decision;
        make_map_case(&test, &op, &call);
        rules_choose_at_any_cost(&op, &decision);
        assert_int_equal(decision.decline, DECLINE_NONE);
        assert_int_equal(cuda_run(&call, &op, &decision.plan), DECLINE_NONE);
        check_against_reference(&test);
        fired[decision.plan.rule]++;
        free_case(&test);
    }
    assert_true(fired[RULE_PERMUTE_ROWS] > 20 && fired[RULE_PERMUTE_TRANS] > 3);
}

static Function random_any_function(void) {
    return random_below(FUNCTION_COUNT);
}

/* Runs one instruction as a chain of its own, from and to dense copies of its values. */
static void run_alone(const Case *test, int index, const float *scalar, char **values) {
    const ChainOp *whole = &test->op.chain;
    ChainInstruction instruction = whole->instruction[index];
    CudaCall call = {test->call.queue};
    Op op;
    op_init(&op, OP_CHAIN, &test->device);
    ChainOp *chain = &op.chain;
    chain->instructions = chain->outputs = chain->rank = 1;
    chain->inputs = function_info[instruction.function].inputs;
    for (uint8_t i = 0; i < chain->inputs; i++) {
        chain->operand[i].type = chain_value_type(whole, instruction.input[i]);
        call.chain.base[i] = values[instruction.input[i]];
        instruction.input[i] = i;
    }
    chain->instruction[0] = instruction;
    chain->stored[0] = CHAIN_FIRST_RESULT;
    chain->operand[CHAIN_FIRST_OUTPUT].type = instruction.type;
    chain->axis[0].size = chain_elements(whole);
    CHAIN_FOR_OPERANDS (operand, chain)
        chain->axis[0].stride[operand] = 1;
    call.chain.base[CHAIN_FIRST_OUTPUT] = values[CHAIN_FIRST_RESULT + index] =
        malloc((size_t)(chain->axis[0].size * dtype_bytes[instruction.type]));
    memcpy(call.chain.scalar, scalar, FUNCTION_MAX_SCALARS * sizeof *scalar);
    ChainPlan plan;
    run(&op, &call, &plan);
}

static char *dense_copy(const ChainOp *chain, int operand, const char *base) {
    int64_t size = dtype_bytes[chain->operand[operand].type];
    char *copy = malloc((size_t)(chain_elements(chain) * size));
    for (int64_t element = chain_elements(chain) - 1; element >= 0; element--)
        memcpy(copy + element * size, base + offset_of(chain, operand, element), (size_t)size);
    return copy;
}

/* The CPU's arithmetic, unlike the GPU's, passes on the payload of whichever NaN comes first. */
static bool is_same_or_nan(const char *a, const char *b, DType type) {
    return !memcmp(a, b, (size_t)dtype_bytes[type]) ||
           (isnan(load(a, type)) && isnan(load(b, type)));
}

static void check_against_single_steps(const Case *test) {
    const ChainOp *chain = &test->op.chain;
    char *values[CHAIN_MAX_VALUES] = {0};
    for (int input = 0; input < chain->inputs; input++)
        values[input] = dense_copy(chain, input, test->before[input]);
    for (int i = 0, scalar = 0; i < chain->instructions; i++) {
        run_alone(test, i, test->call.chain.scalar + scalar, values);
        scalar += function_info[chain->instruction[i].function].scalars;
    }
    for (int output = 0; output < chain->outputs; output++) {
        int operand = CHAIN_FIRST_OUTPUT + output;
        DType type = chain->operand[operand].type;
        for (int64_t element = chain_elements(chain) - 1; element >= 0; element--)
            if (!is_same_or_nan(test->call.chain.base[operand] + offset_of(chain, operand, element),
                                values[chain->stored[output]] + element * dtype_bytes[type], type))
                fail_case(test, operand);
    }
    for (int value = 0; value < CHAIN_MAX_VALUES; value++)
        free(values[value]);
}

TEST(a_chain_of_any_functions_gives_the_bits_of_its_steps_run_one_by_one) {
    int checked = 0;
    for (int i = 0; i < CASES / 2; i++) {
        Case test;
        ChainPlan plan;
        make_case(&test, random_any_function);
        if (run(&test.op, &test.call, &plan)) {
            check_against_single_steps(&test);
            checked++;
        }
        free_case(&test);
    }
    assert_true(checked > CASES / 3);
}

TEST(a_random_chain_s_line_reads_back_as_the_same_op) {
    for (int i = 0; i < CASES / 5; i++) {
        Case test;
        make_case(&test, random_any_function);
        ChainOp *chain = &test.op.chain;
        char line[OP_LINE_BYTES];
        TextBuffer buffer = TEXT_BUFFER(line);
        /* A line has only the inputs up to the last one that is read. */
        bool reads_last = false;
        for (const ChainInstruction *step = chain->instruction;
             step < chain->instruction + chain->instructions; step++)
            for (int k = 0; k < function_info[step->function].inputs; k++)
                reads_last |= step->input[k] == chain->inputs - 1;
        if (reads_last) {
            Op parsed;
            op_print(&test.op, &buffer);
            parse_op(line, &test.device, &parsed);
            assert_int_equal(op_key_bytes(&parsed), op_key_bytes(&test.op));
            assert_memory_equal(&parsed, &test.op, op_key_bytes(&parsed));
        }
        free_case(&test);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_chains_match_the_reference_in_every_tiling),
        cmocka_unit_test(a_function_without_a_map_kernel_runs_under_the_permute_rules),
        cmocka_unit_test(a_chain_of_any_functions_gives_the_bits_of_its_steps_run_one_by_one),
        cmocka_unit_test(a_random_chain_s_line_reads_back_as_the_same_op),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
