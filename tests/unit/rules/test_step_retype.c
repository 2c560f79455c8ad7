/* A step that takes another type must move the same bytes to the same places. */
#include "rules/op/step.h"
#include "rules/tensor/arithmetic.h"
#include "tests/unit/unit.h"

enum {
    CASES = 2000
};

static _Alignas(16) char memory[16];

static Step random_copy(void) {
    DType type = RANDOM_PICK(DTYPE_BF16, DTYPE_F32, DTYPE_C128);
    Step step = {{FUNCTION_COPY, type}, 2, .type = {type, type}, .elements = 1};
    step.rank = 1 + random_below(3);
    for (int axis = 0; axis < step.rank; axis++) {
        step.axis[axis].size = RANDOM_PICK(2, 3, 4, 8);
        step.elements *= (int32_t)step.axis[axis].size;
        for (int operand = 0; operand < 2; operand++)
            step.axis[axis].stride[operand] =
                axis == step.rank - 1 ? RANDOM_PICK(1, 1, 1, 9) : RANDOM_PICK(0, 9, 10, 16, 64);
    }
    step.base[0] = memory;
    step.base[1] = memory + RANDOM_PICK(0, 0, dtype_bytes[type] % 16);
    return step;
}

static uintptr_t address_of_byte(const Step *step, int operand, int byte) {
    int bytes = dtype_bytes[step->type[operand]];
    uintptr_t address = (uintptr_t)step->base[operand] + byte % bytes;
    uintptr_t index = byte / bytes;
    for (int axis = step->rank - 1; axis >= 0; axis--) {
        uint32_t size = MAX(step->axis[axis].size, 1);
        address += index % size * step->axis[axis].stride[operand] * bytes;
        index /= size;
    }
    return address;
}

TEST(a_copy_moves_the_same_bytes) {
    int recounted = 0;
    for (int i = 0; i < CASES; i++) {
        Step before = random_copy(), after = before;
        DType type = RANDOM_PICK(DTYPE_F16, DTYPE_F32);
        if (!step_retype(&after, type)) {
            assert_int_not_equal(dtype_bytes[type], dtype_bytes[before.type[0]]);
            assert_memory_equal(&after, &before, sizeof before);
            continue;
        }
        recounted += after.elements != before.elements;
        assert_true(step_can_chain(&after));
        int bytes = before.elements * dtype_bytes[before.type[0]];
        assert_int_equal(after.elements * dtype_bytes[type], bytes);
        for (int byte = 0; byte < bytes; byte += 2)
            for (int operand = 0; operand < 2; operand++)
                assert_int_equal(address_of_byte(&after, operand, byte),
                                 address_of_byte(&before, operand, byte));
    }
    assert_in_range(recounted, CASES / 5, CASES);
}

static Step dense(Function function, DType output, DType type, int32_t elements) {
    Step step = {{function, type}, 1 + function_info[function].inputs, .type = {output}};
    step.elements = elements;
    step.rank = 1;
    step.axis[0] = (StepAxis){elements, {1, 1, 1, 1}};
    for (int operand = 1; operand < step.operands; operand++)
        step.type[operand] = function_input_type(function, type, operand - 1);
    return step;
}

TEST(a_where_keeps_its_mask_and_its_width) {
    Step step = dense(FUNCTION_WHERE, DTYPE_BF16, DTYPE_BF16, 64);
    assert_false(step_retype(&step, DTYPE_F32));
    assert_true(step_retype(&step, DTYPE_F16));
    Step expected = dense(FUNCTION_WHERE, DTYPE_F16, DTYPE_F16, 64);
    assert_memory_equal(step.type, expected.type, sizeof step.type);
    assert_int_equal(step.formula.compute, DTYPE_F16);
}

TEST(other_steps_keep_their_types) {
    Step steps[] = {dense(FUNCTION_NEGATE, DTYPE_BF16, DTYPE_BF16, 64),
                    dense(FUNCTION_COPY, DTYPE_F16, DTYPE_BF16, 64),
                    dense(FUNCTION_COPY, DTYPE_BOOL, DTYPE_BOOL, 64),
                    dense(FUNCTION_COPY, DTYPE_F32, DTYPE_F32, 1 << 30)};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        assert_false(step_retype(&steps[i], DTYPE_F16));
    Step copy = dense(FUNCTION_COPY, DTYPE_U8, DTYPE_U8, 64);
    assert_false(step_retype(&copy, DTYPE_BOOL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_moves_the_same_bytes),
        cmocka_unit_test(a_where_keeps_its_mask_and_its_width),
        cmocka_unit_test(other_steps_keep_their_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
