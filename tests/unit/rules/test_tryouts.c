/* Timing may swap a plan for the vendor's call only where both give the same bits. */
#include "rules/rules.h"
#include "shim/text.h"
#include "tests/unit/unit.h"

static const char *const lines[] = {
    "permute shape=4096x4096 dims=1,0 dtype=f32",
    "index fn=gather shape=1000000x16 dtype=f32 rows=200000",
    "index fn=add_sorted shape=1x1000000x16 dtype=f32 rows=200000",
    "conv shape=128x144x56x56 dtype=bf16 taps=3x3 padding=1x1",
    /* These round otherwise. */
    "conv pass=weight_gradient shape=128x144x56x56 dtype=bf16 taps=3x3 padding=1x1",
    "index fn=add shape=1000000x16 dtype=f32 rows=200000",
    "norm fn=log_softmax shape=4x32003 inner=256 dtype=f32",
    "matmul m=16384 k=768 n=50257 dtype=bf16", "matmul batch=1000000 m=3 k=3 n=3 dtype=f32"};

enum {
    EXACT_LINES = 4,
    ALL_PARTS = (1 << TRYOUT_PARTS) - 1
};

static Decline decline_of(int line, bool is_measured, unsigned aside, unsigned earned) {
    static Device device;
    char message[256];
    TextBuffer error = TEXT_BUFFER(message);
    device = *device_find("h100");
    device.measured = is_measured ? device.measured : 0;
    Op op;
    Decision decision;
    assert_true(op_parse(lines[line], &device, &error, &op));
    op.policy = (Policy){MODE_ON, .aside = aside, .earned = earned};
    rules_choose(&op, &decision);
    return decision.decline;
}

TEST(only_exact_plans_step_aside) {
    for (int line = 0; line < COUNT_OF(lines); line++) {
        assert_int_equal(decline_of(line, true, 0, 0), DECLINE_NONE);
        assert_int_equal(decline_of(line, true, ALL_PARTS, 0),
                         line < EXACT_LINES ? DECLINE_STEPPED_ASIDE : DECLINE_NONE);
    }
}

TEST(only_exact_plans_earn_a_place) {
    for (int line = 0; line < COUNT_OF(lines); line++) {
        assert_int_equal(decline_of(line, false, 0, 0), DECLINE_UNMEASURED);
        assert_int_equal(decline_of(line, false, 0, ALL_PARTS),
                         line < EXACT_LINES ? DECLINE_NONE : DECLINE_UNMEASURED);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_exact_plans_step_aside),
                                       cmocka_unit_test(only_exact_plans_earn_a_place)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
