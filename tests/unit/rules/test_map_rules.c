/* Checks which rule a map gets or why it gets none, and how a map is printed and parsed. */
#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

static Decision decide_on(const Device *device, const char *fields) {
    char line[OP_LINE_BYTES];
    (void)snprintf(line, sizeof line, "permute %s", fields);
    Op op;
    parse_op(line, device, &op);
    Decision decision;
    rules_choose(&op, &decision);
    return decision;
}

static Decision decide(const char *device, const char *fields) {
    return decide_on(device_find(device), fields);
}

TEST(the_inner_axes_choose_the_rule) {
    static const struct {
        const char *fields;
        RuleId rule;
    } cases[] = {
        {"shape=48x300x12 dims=2,0,1 dtype=f32", RULE_PERMUTE_GATHER},
        {"shape=512x512x63 dims=2,0,1 dtype=f32", RULE_PERMUTE_GATHER},
        {"shape=512x512x64 dims=2,0,1 dtype=f32", RULE_PERMUTE_TRANS},
        {"shape=512x512x64 dims=2,0,1 dtype=bf16", RULE_PERMUTE_GATHER},
        {"shape=64x3x224x224 dims=0,2,3,1 dtype=u8", RULE_PERMUTE_GATHER},
        {"shape=4099x4097 dims=1,0 dtype=fp8", RULE_PERMUTE_TRANS},
        {"shape=2048x2048x2 dims=1,0,2 dtype=f16", RULE_PERMUTE_TRANS},
        {"fn=add shape=512x512x12 dims=2,0,1 dtype=f32 b_dtype=bf16", RULE_PERMUTE_GATHER},
        {"shape=16x1024x12x64 dims=0,2,1,3 dtype=bf16", RULE_PERMUTE_ROWS},
        {"fn=mul shape=4096x2048 dtype=f32 b=1x0 overlap=in_place", RULE_PERMUTE_ROWS},
        {"fn=mul shape=1000000x3 dtype=f16 b=0x1", RULE_PERMUTE_ROWS},
        {"shape=1000003 dtype=f32 a_dtype=bf16 a_offset=2", RULE_PERMUTE_ROWS},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Decision decision = decide("h100", cases[i].fields);
        if (decision.decline || decision.plan.rule != cases[i].rule)
            fail_msg("%s: rule %d, %s", cases[i].fields, decision.plan.rule,
                     decline_names[decision.decline]);
    }
}

TEST(each_decline_names_its_cause) {
    static const struct {
        const char *fields;
        Decline decline;
    } cases[] = {
        {"shape=8x8 dims=1,0 dtype=f32", DECLINE_TOO_SMALL},
        {"shape=65536x65536 dims=1,0 dtype=f32", DECLINE_TOO_LARGE},
        {"fn=add shape=4096x4096 dims=1,0 dtype=f64", DECLINE_TYPES},
        {"shape=4096x4096 dims=1,0 dtype=f32 a_offset=2", DECLINE_TYPES},
        {"shape=4096x4096 dims=1,0 dtype=f32 overlap=partial", DECLINE_OVERLAP},
        {"shape=4096x4096 dtype=f32 out=0x1", DECLINE_OVERLAP},
        {"shape=4096x4096 dtype=f32 a=8192x2", DECLINE_NO_INNER_AXIS},
        {"shape=4096x4096 dtype=f32 out=8192x2", DECLINE_NO_INNER_AXIS},
        {"fn=add shape=4096x4096 dims=1,0 dtype=f32 a=1x4096", DECLINE_MANY_ORDERS},
        {"shape=1000000x3x3 dims=0,2,1 dtype=f32", DECLINE_SHORT_RUNS},
        {"shape=1000000x3 dtype=f16 out=5x1", DECLINE_SHORT_RUNS},
        {"fn=neg shape=6208x864x4 dtype=bf16 a=4x24832x1", DECLINE_SHORT_RUNS},
        {"fn=neg shape=6209x864x4 dtype=bf16 a=4x24836x1", DECLINE_NONE},
        {"fn=where shape=137x140x26x5x3 dtype=f32 a=0x2x0x0x0 c=700x5x0x1x0", DECLINE_SHORT_RUNS},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(decline_names[decide("h100", cases[i].fields).decline],
                            decline_names[cases[i].decline]);
}

TEST(an_input_that_many_threads_share_is_not_prefetched) {
    static const struct {
        const char *fields;
        uint32_t prefetched;
    } cases[] = {
        {"fn=mul shape=5x3008091 dtype=f32 a=1x5 b=0x0", 0},
        {"fn=mul shape=5x3008091 dtype=f32 a=1x5 b=1x0", 0},
        {"fn=mul shape=5x3008091 dtype=f32 a=1x5 b=0x1", 1 << 2},
        {"fn=where shape=4096x4096 dtype=bf16 a=1x4096 c=0x0", 1 << 2},
        {"fn=where shape=4096x4096 dtype=bf16 b=1x4096", 1 << 1 | 1 << 3},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Decision decision = decide("h100", cases[i].fields);
        assert_int_equal(decision.decline, DECLINE_NONE);
        assert_int_equal(decision.plan.map.tile.prefetched, cases[i].prefetched);
    }
}

/* Each op that would lose is followed by one that differs from it in that respect alone. */
TEST(a_plan_that_would_use_the_gpu_badly_is_declined) {
    static const struct {
        const char *loses, *wins;
        Decline decline;
    } cases[] = {
        /* Too little of each tile is filled, first with two inputs and then with one. */
        {"fn=add shape=2308638x8 dtype=f32 a=1x2308638 b=0x1",
         "fn=add shape=2308638x32 dtype=f32 a=1x2308638 b=0x1", DECLINE_SHORT_RUNS},
        {"shape=37x2000x9x5 dtype=c64 a=18000x1x2000x666000",
         "shape=37x2000x9x15 dtype=c64 a=18000x1x2000x666000", DECLINE_SHORT_RUNS},
        /* Each block has too few elements. */
        {"shape=2328x320x2x7 dtype=c64 a=2240x1x5214720x320",
         "shape=2328x320x2x14 dtype=c64 a=4480x1x10429440x320", DECLINE_SHORT_RUNS},
        /* Each thread has too few vectors to write. */
        {"fn=where shape=96990x11x12 dtype=c64 b=36x0x1 c=132x1x11",
         "fn=where shape=9699x64x16 dtype=c64 b=36x0x1 c=1024x1x64", DECLINE_SHORT_RUNS},
        /* There are fewer blocks than multiprocessors. */
        {"fn=div shape=226x1243 dtype=f16 a=0x1 b=1x226",
         "fn=div shape=226x12430 dtype=f16 a=0x1 b=1x226", DECLINE_TOO_SMALL},
        /* The transposed input lies in too few slices of L2. */
        {"fn=mul shape=17472x32x16 dtype=f16 b=0x1x32",
         "fn=mul shape=17472x32x16 dtype=f16 b=512x1x32", DECLINE_NO_GAIN},
        /* Too much of each row is stored element by element, by either kind of kernel. */
        {"shape=491520x25 dtype=f16 out=175x1", "shape=491520x24 dtype=f16 out=176x1",
         DECLINE_SHORT_RUNS},
        {"shape=92880x46 dtype=f16 out=142x1 a=1x92880",
         "shape=92880x48 dtype=f16 out=144x1 a=1x92880", DECLINE_SHORT_RUNS},
        /* Two inputs have short rows that lie far apart. */
        {"fn=mul shape=8632x520x12 dtype=f16 a=12x103584x1 b=12x103584x1",
         "fn=mul shape=8632x520x12 dtype=f16 a=12x103584x1", DECLINE_SHORT_RUNS},
        /* A piece's misaligned rows have few elements, though they are wide. */
        {"shape=154880x43 dtype=i64 out=75x1 a=75x1 piece=1",
         "shape=154880x172 dtype=i16 out=301x1 a=301x1 piece=1", DECLINE_SHORT_RUNS},
        /* A piece takes too little of each cache line. */
        {"shape=802816x2 dtype=c128 out=6x1 a=6x1 piece=1",
         "shape=802816x4 dtype=c128 out=6x1 a=6x1 piece=1", DECLINE_SHORT_RUNS},
    };
    Device unlimited = *device_find("h100");
    unlimited.min_bytes = 0;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Decline loses = decide("h100", cases[i].loses).decline;
        Decline wins = decide("h100", cases[i].wins).decline;
        Decline forced = decide_on(&unlimited, cases[i].loses).decline;
        if (loses != cases[i].decline || wins || forced)
            fail_msg("%s: %s, its neighbour %s, and with no least size %s", cases[i].loses,
                     decline_names[loses], decline_names[wins], decline_names[forced]);
    }
}

TEST(a_transpose_tile_does_not_depend_on_the_inner_extent) {
    MapPlan some = decide("h100", "shape=4096x200 dims=1,0 dtype=f32").plan.map;
    MapPlan many = decide("h100", "shape=4096x100000 dims=1,0 dtype=f32").plan.map;
    assert_int_equal(some.tile.tile_y, many.tile.tile_y);
    assert_true(many.launch.shared_bytes < 48 * 1024);
}

TEST(tma_needs_alignment_and_hopper) {
    assert_true(decide("h100", "shape=4096x4096 dims=1,0 dtype=f32").plan.map.tile.tma);
    assert_false(decide("h100", "shape=4099x4097 dims=1,0 dtype=f32").plan.map.tile.tma);
    Decision ampere = decide("a100", "shape=4096x4096 dims=1,0 dtype=f32");
    assert_int_equal(ampere.decline, DECLINE_UNMEASURED);
    assert_int_equal(ampere.plan.rule, RULE_PERMUTE_TRANS);
    assert_false(ampere.plan.map.tile.tma);
}

TEST(a_printed_op_parses_back_to_the_same_key) {
    static const char *const lines[] = {
        " Permute  SHAPE = 48 X 300 x 12\tdims=2, 0, 1 DType=F32\r\n",
        "permute fn=where shape=8x64 dtype=c128 a=0x1 c=0x0",
        "permute fn=div scalar=left shape=9 dtype=f16 a_dtype=bf16 out_offset=6 overlap=in_place",
    };
    for (int i = 0; i < COUNT_OF(lines); i++) {
        Op op;
        Op again;
        char printed[OP_LINE_BYTES];
        TextBuffer buffer = TEXT_BUFFER(printed);
        parse_op(lines[i], devices, &op);
        op_print(&op, &buffer);
        parse_op(printed, devices, &again);
        assert_memory_equal(&op, &again, op_key_bytes(&op));
    }
}

TEST(a_bad_line_is_refused_with_its_cause) {
    static const char *const cases[][2] = {
        {"permte shape=4", "\"permte\" is not an op"},
        {"permute dtype=f32", "shape= is missing"},
        {"permute 4x4 dtype=f32", "\"4x4\" is not of the form name=value"},
        {"permute shape=4x-4 dtype=f32", "\"-4\" in shape="},
        {"permute shape=4x0 dtype=f32", "sizes of 1 or more"},
        {"permute shape=99999999999x99999999999 dtype=f32", "under 2^56 bytes"},
        {"permute shape=4x4 dims=0,0 dtype=f32", "each axis from 0 to 1 once"},
        {"permute shape=4x4 dims=0 dtype=f32", "dims= needs 2 numbers"},
        {"permute shape=4 dtype=float", "Valid: f32, f16, bf16"},
        {"permute shape=4 shape=4 dtype=f32", "shape= is given twice"},
        {"permute shape=4 dtype=f32 dim=0", "dim= is not a field"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_inner_axes_choose_the_rule),
        cmocka_unit_test(each_decline_names_its_cause),
        cmocka_unit_test(an_input_that_many_threads_share_is_not_prefetched),
        cmocka_unit_test(a_plan_that_would_use_the_gpu_badly_is_declined),
        cmocka_unit_test(a_transpose_tile_does_not_depend_on_the_inner_extent),
        cmocka_unit_test(tma_needs_alignment_and_hopper),
        cmocka_unit_test(a_printed_op_parses_back_to_the_same_key),
        cmocka_unit_test(a_bad_line_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
