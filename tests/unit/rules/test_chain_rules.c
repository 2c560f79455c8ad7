/* Checks the programs and tilings that chains get, why some get none, and how lines are refused. */
#include "rules/chain/cost.h"
#include "rules/estimate.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

#define GELU "steps=mul:a:s,cube:a,mul:2:s,add:a:3,mul:4:s,tanh:5,add:6:s,mul:1:7"

static Decision decide(const char *word, const char *fields) {
    char line[OP_LINE_BYTES];
    (void)snprintf(line, sizeof line, "%s %s", word, fields);
    Op op;
    parse_op(line, device_find("h100"), &op);
    Decision decision;
    rules_choose(&op, &decision);
    return decision;
}

static ChainPlan plan_of(const char *fields) {
    Decision decision = decide("chain", fields);
    assert_string_equal(decline_names[decision.decline], "none");
    assert_int_equal(decision.plan.rule, RULE_FUSE_MAP);
    return decision.plan.chain;
}

TEST(a_value_gets_a_slot_only_while_it_is_needed) {
    static const struct {
        const char *fields;
        uint32_t units;
    } cases[] = {
        {"shape=4096 dtype=f32 steps=fill,neg:1", 0},
        {"shape=4096 dtype=bf16 steps=mul:a:s,add:1:s,neg:2", 2},
        {"shape=4096 dtype=bf16 steps=mul:a:s,add:b:1,mul:c:2", 6},
        {"shape=4096 dtype=f32 a_dtype=bf16 steps=cast:a,square:1,add:2:1", 2},
        {"shape=4096 dtype=f32 steps=tanh:a,exp:1,sqrt:2", 4},
        {"shape=4096 dtype=bf16 " GELU, 8},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(plan_of(cases[i].fields).program.units, cases[i].units);
}

TEST(few_lanes_are_idle_whatever_the_shape) {
    static const char *const cases[] = {
        "shape=16777219",        "shape=16384x768 b=0x1",
        "shape=262144x64 b=1x0", "shape=131072x197 b=0x1",
        "shape=4194304x3 b=0x1", "shape=65536x3x64 b=64x0x1",
        "shape=2x8388608 b=1x0", "shape=128x196x768 b=150528x1x196",
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        char line[OP_LINE_BYTES];
        (void)snprintf(line, sizeof line, "chain %s dtype=f32 steps=add:a:b,neg:1", cases[i]);
        Op op;
        parse_op(line, device_find("h100"), &op);
        ChainPlan plan = plan_of(line + strlen("chain "));
        int quads = plan.launch.kernel == KERNEL_chain_large ? CHAIN_MANY_QUADS : CHAIN_FEW_QUADS;
        double lanes = (double)plan.geometry.threads * quads * CHAIN_QUAD;
        if (lanes > 1.15 * (double)chain_elements(&op.chain))
            fail_msg("%s takes %.0f lanes", cases[i], lanes);
    }
}

TEST(threads_get_many_quads_only_in_a_large_chain_that_its_instructions_limit) {
    assert_int_equal(plan_of("shape=8192 dtype=bf16 " GELU).launch.kernel, KERNEL_chain_small);
    assert_int_equal(plan_of("shape=4096x4096 dtype=bf16 a=1x4096 " GELU).launch.kernel,
                     KERNEL_chain_small);
    assert_int_equal(plan_of("shape=4096x4096 dtype=bf16 " GELU).launch.kernel, KERNEL_chain_large);
    assert_int_equal(plan_of("shape=4096x4096 dtype=f32 " GELU).launch.kernel, KERNEL_chain_small);
}

TEST(a_warp_reaches_further_along_transposed_rows_that_split_sectors) {
    static const struct {
        const char *fields;
        uint32_t lanes;
    } cases[] = {
        {"shape=128x768x512 out2=393216x1x768 dtype=f32 steps=neg:a,copy:1 stores=1,2", 8},
        {"shape=128x768x196 out2=150528x1x768 dtype=f32 steps=neg:a,copy:1 stores=1,2", 16},
        {"shape=128x196x768 out2=150528x1x196 dtype=f32 steps=neg:a,copy:1 stores=1,2", 4},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(plan_of(cases[i].fields).geometry.lanes_x.divisor, cases[i].lanes);
}

TEST(each_decline_names_its_cause) {
    static const struct {
        const char *fields;
        Decline decline;
    } cases[] = {
        {"shape=4096 dtype=f64 steps=neg:a,neg:1", DECLINE_TYPES},
        {"shape=4096 dtype=f32 steps=neg:a,neg:1 a_dtype=i32", DECLINE_TYPES},
        {"shape=4096 dtype=f32 steps=neg:a,neg:1 out1_offset=2", DECLINE_MISALIGNED},
        {"shape=536870912 dtype=f32 steps=neg:a,neg:1", DECLINE_TOO_LARGE},
        {"shape=65536x32768 dtype=bool steps=fill out1=0x1", DECLINE_TOO_LARGE},
        {"shape=4096 dtype=f32 steps=neg:a,neg:a,neg:a,neg:a,neg:a,neg:a,neg:a,neg:a,neg:a,"
         "fma:1:2:3,fma:10:4:5,fma:11:6:7,fma:12:8:9,fma:13:1:2,fma:14:3:4,fma:15:5:6,fma:16:7:8,"
         "fma:17:9:a,fma:18:b:c,fma:19:d:e,fma:20:f:g,add:21:h",
         DECLINE_TOO_LARGE},
        {"shape=512x512 dtype=f32 steps=masked_fill:a:b b=0x1 b_dtype=bool", DECLINE_TOO_SMALL},
        {"shape=4000000x2x2 dtype=bf16 steps=add:a:b,neg:1 b=4x1x2", DECLINE_SHORT_RUNS},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(decline_names[decide("chain", cases[i].fields).decline],
                            decline_names[cases[i].decline]);
}

TEST(a_function_without_a_map_kernel_is_interpreted_under_the_permute_rules) {
    static const struct {
        const char *fields;
        RuleId rule;
    } cases[] = {
        {"fn=masked_fill shape=128x512x512 dtype=bf16 b=0x512x1", RULE_PERMUTE_ROWS},
        {"fn=gelu shape=8192x2048 dtype=bf16 a=4096x1", RULE_PERMUTE_ROWS},
        {"shape=8192x2048 dtype=f32 a_dtype=bool", RULE_PERMUTE_ROWS},
        {"fn=silu shape=4096x4096 dims=1,0 dtype=f32", RULE_PERMUTE_TRANS},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Decision decision = decide("permute", cases[i].fields);
        assert_string_equal(decline_names[decision.decline], "none");
        assert_int_equal(decision.plan.rule, cases[i].rule);
        assert_true(decision.plan.map.is_interpreted);
    }
}

TEST(a_line_may_have_spaces_and_capitals) {
    Op typed;
    Op plain;
    parse_op("Chain shape = 8x64 dtype=F32 steps= Add : A : b , MUL.BF16 : 1 : S stores=1, 2",
             device_find("h100"), &typed);
    parse_op("chain shape=8x64 dtype=f32 steps=add:a:b,mul.bf16:1:s stores=1,2",
             device_find("h100"), &plain);
    assert_memory_equal(&typed, &plain, op_key_bytes(&plain));
}

TEST(a_bad_line_is_refused_with_its_cause) {
    static const char *const cases[][2] = {
        {"shape=8", "steps= is missing"},
        {"shape=8 steps=,", "holds no step"},
        {"shape=8 steps=:", "is not a function"},
        {"shape=8 steps=tan:a", "\"tan\" in steps= is not a function"},
        {"shape=8 steps=add:a", "does not take these arguments"},
        {"shape=8 steps=fma:a:b:c:d", "does not take these arguments"},
        {"shape=8 steps=neg:1", "nor the number of an earlier step"},
        {"shape=8 steps=neg:i", "an input from a to h"},
        {"shape=8 steps=neg.f24:a", "\"f24\" in steps= is not a type"},
        {"shape=8 steps=neg.f32.f32.f32:a", "at most two types"},
        {"shape=8 steps=neg:a stores=2", "steps from 1 to 1"},
        {"shape=8 steps=neg:a b=1", "b= is not a field"},
        {"shape=8 steps=neg:a a=4294967296", "under 2^32"},
        {"shape=2x2x2x2x2x2x2x2x2 steps=neg:a", "at most 8 axes"},
        {"shape=8x8 tensors=2 steps=neg:a", "a list has 1"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        char line[OP_LINE_BYTES];
        (void)snprintf(line, sizeof line, "chain dtype=f32 %s", cases[i][0]);
        assert_refused(line, cases[i][1]);
    }
}

/* The times were measured by bench/chains.py on an H200. */
TEST(an_estimate_follows_memory_and_instructions) {
    enum {
        KERNEL_START_NS = 2000
    };
    static const struct {
        const char *line;
        uint64_t us;
    } cases[] = {
        {"chain shape=8880128 dtype=f32 " GELU, 26},
        {"chain shape=3816x4096 dtype=f32 steps=mul:a:b,mul:c:d,add:1:2 a=8192x1 b=0x1 d=0x1", 47},
        {"chain shape=259696x128 dtype=bf16 steps=mul:a:b,mul:c:d,add:1:2 a=256x1 b=0x1 d=0x1", 71},
        {"chain shape=61440x512 dtype=f32 steps=mul:a:b,softmax_backward:1:b", 90},
        {"chain shape=61440x512 dtype=f32 steps=add:a:b,softmax:1 b=0x1", 109},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Op op;
        Decision decision;
        parse_op(cases[i].line, device_find("h200"), &op);
        rules_choose(&op, &decision);
        assert_int_equal(decision.decline, DECLINE_NONE);
        uint64_t ns =
            (uint64_t)(1000 * chain_likely_us(&op.chain, op.device, &decision.plan.chain));
        assert_in_range(ns + KERNEL_START_NS, 850 * cases[i].us, 1150 * cases[i].us);
        assert_in_range(estimate_gain(&op, &decision.plan).own_ns, ns * 9 / 10, ns * 5 / 4);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_gets_a_slot_only_while_it_is_needed),
        cmocka_unit_test(few_lanes_are_idle_whatever_the_shape),
        cmocka_unit_test(threads_get_many_quads_only_in_a_large_chain_that_its_instructions_limit),
        cmocka_unit_test(a_warp_reaches_further_along_transposed_rows_that_split_sectors),
        cmocka_unit_test(each_decline_names_its_cause),
        cmocka_unit_test(a_function_without_a_map_kernel_is_interpreted_under_the_permute_rules),
        cmocka_unit_test(a_line_may_have_spaces_and_capitals),
        cmocka_unit_test(a_bad_line_is_refused_with_its_cause),
        cmocka_unit_test(an_estimate_follows_memory_and_instructions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
