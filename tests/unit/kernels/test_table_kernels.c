/* A chain of one 16-bit input must give the same bits from a table as from the interpreter. */
#include "dispatch/cuda/context.h"
#include "dispatch/cuda/run/run.h"
#include "dispatch/dispatch.h"
#include "tests/standin/standin.h"
#include "tests/unit/chains.h"

#define GELU "steps=cube:a,mul:1:s,add:a:2,mul:3:s,tanh:4,add:5:s,mul:a:s,mul:7:6"

static void run_on(Device *device, Op op, char *input, char *output) {
    CudaCall call = {
        {cuda_context_current()},
        .chain = {{input, [CHAIN_FIRST_OUTPUT] = output}, {0.04F, 1, 0.8F, 1, 1, 0.5F}}};
    Decision decision;
    op.device = device;
    rules_choose_at_any_cost(&op, &decision);
    assert_int_equal(cuda_run(&call, &op, &decision.plan), DECLINE_NONE);
}

TEST(a_table_gives_the_interpreter_s_bits) {
    static const int counts[] = {5, 8, 32768, 100003, 140000};
    for (int i = 0; i < COUNT_OF(counts); i++, free_buffers()) {
        DType type = i % 2 ? DTYPE_F16 : DTYPE_BF16;
        size_t bytes = (size_t)counts[i] * sizeof(uint16_t);
        char *input = noise(counts[i], type, 0), *expected = noise(counts[i], type, 0);
        char *result = i % 3 ? input : noise(counts[i], type, 0);
        for (size_t byte = 0; byte < bytes; byte++)
            input[byte] = (char)random_bits();
        Op op;
        make_op(&op, "chain dtype=%s shape=%d " GELU, dtype_names[type], counts[i]);
        Device device = *op.device;
        run_on(&device, op, input, expected);
        assert_string_equal(standin_last_kernel(), "shunt_chain_small");
        device.chain.table_us = 0;
        device.sm_count = 2;
        run_on(&device, op, input, result);
        assert_string_equal(standin_last_kernel(), "shunt_chain_table");
        assert_memory_equal(result, expected, bytes);
    }
}

TEST(only_a_long_chain_on_a_large_dense_tensor_gets_a_table) {
    static const struct {
        const char *fields;
        bool has_table;
    } cases[] = {
        {"shape=50000000 dtype=bf16 " GELU, true},
        {"shape=500000 dtype=bf16 " GELU, false},
        {"shape=50000000 dtype=f32 " GELU, false},
        {"shape=50000000 dtype=bf16 steps=mul:a:s,add:1:s", false},
        {"shape=50000000 dtype=bf16 a_offset=2 " GELU, false},
        {"shape=50000000 dtype=bf16 a=2 " GELU, false},
        {"shape=50000000 dtype=bf16 stores=5,8 " GELU, false},
        {"shape=50000000 dtype=bf16 scratch=0 " GELU, false},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Op op;
        Decision decision;
        make_op(&op, "chain %s", cases[i].fields);
        rules_choose(&op, &decision);
        assert_int_equal(decision.decline, DECLINE_NONE);
        assert_int_equal(decision.plan.chain.lookup.blocks > 0, cases[i].has_table);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_gives_the_interpreter_s_bits),
        cmocka_unit_test(only_a_long_chain_on_a_large_dense_tensor_gets_a_table),
    };
    dispatch_policy();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
