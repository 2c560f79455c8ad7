/* The budget of the shadow checks, over a job whose clocks the test moves. */
#include "dispatch/check/budget.h"
#include "tests/unit/unit.h"

#include <sys/param.h>

enum {
    CALLS_PER_STEP = 200,
    STEPS = 6000,
    CALL_NS = 100000,
    KINDS = 5
};

static int64_t now_ns = 1;

typedef struct {
    int64_t spent_ns, elapsed_ns;
    int checks[KINDS];
} Spending;

/* Kinds 1 to 4 come once in a step, and kind 0 at every other call. The device gets to a check
 * `lag` calls after the host. */
static Spending run_job(int64_t host_ns, int64_t device_ns, int lag) {
    Spending spending = {0, -now_ns};
    int stamped_at = -1;
    for (int call = 0; call < STEPS * CALLS_PER_STEP; call++, now_ns += CALL_NS) {
        int place = call % CALLS_PER_STEP;
        uint8_t kind = (uint8_t)(place < KINDS ? place : 0);
        if (budget_begin(kind, now_ns)) {
            budget_await_stamps();
            budget_end(false, now_ns += host_ns);
            stamped_at = call + lag;
            spending.spent_ns += MAX(host_ns, device_ns);
            spending.checks[kind]++;
        }
        if (call == stamped_at || call == STEPS * CALLS_PER_STEP - 1) {
            budget_stamps_ns[0] = 7;
            budget_stamps_ns[1] = 7 + device_ns;
        }
    }
    spending.elapsed_ns += now_ns;
    return spending;
}

TEST(checks_take_two_thirds_of_a_percent_and_rare_kinds_get_their_share) {
    static const int64_t costs[][3] = {
        {3000000, 50000, 0}, {100000, 5000000, 300}, {2000000, 4000000, 9}};
    for (int i = 0; i < COUNT_OF(costs); i++) {
        Spending spending = run_job(costs[i][0], costs[i][1], (int)costs[i][2]);
        assert_in_range(spending.spent_ns, spending.elapsed_ns / 195, spending.elapsed_ns / 149);
        for (int kind = 1; kind < KINDS; kind++)
            assert_in_range(spending.checks[kind], spending.checks[0] - 1, spending.checks[0] + 1);
    }
}

TEST(a_postponed_check_keeps_its_turn_and_a_lost_stamp_stops_none_for_good) {
    const int64_t minute_ns = INT64_C(60000000000);
    assert_true(budget_begin(9, now_ns += minute_ns));
    assert_false(budget_begin(8, now_ns));
    budget_end(true, now_ns += 1000);
    assert_true(budget_begin(9, now_ns));
    budget_await_stamps();
    budget_end(false, now_ns += 1000);
    assert_false(budget_begin(8, now_ns + minute_ns / 2));
    assert_true(budget_begin(8, now_ns += minute_ns));
    budget_end(true, now_ns);
}

TEST(plans_of_one_kernel_are_one_kind_whatever_their_shapes) {
    static const char *const lines[] = {"permute shape=4096x4096 dims=1,0 dtype=f32",
                                        "permute shape=8192x2048 dims=1,0 dtype=f32",
                                        "permute shape=4096x4096 dims=1,0 dtype=bf16",
                                        "chain shape=8388608 dtype=f32 steps=mul:a:a,exp:1",
                                        "chain shape=9000000 dtype=f32 steps=mul:a:a,exp:1",
                                        "chain shape=8388608 dtype=f32 steps=mul:a:a,log:1"};
    uint8_t kinds[COUNT_OF(lines)];
    for (int i = 0; i < COUNT_OF(lines); i++) {
        LedgerEntry entry;
        parse_op(lines[i], device_find("h100"), &entry.op);
        Decision decision;
        rules_choose(&entry.op, &decision);
        assert_int_equal(decision.decline, DECLINE_NONE);
        entry.plan = &decision.plan;
        kinds[i] = budget_kind(&entry);
    }
    assert_true(kinds[0] == kinds[1] && kinds[1] != kinds[2]);
    assert_true(kinds[3] == kinds[4] && kinds[4] != kinds[5]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_postponed_check_keeps_its_turn_and_a_lost_stamp_stops_none_for_good),
        cmocka_unit_test(checks_take_two_thirds_of_a_percent_and_rare_kinds_get_their_share),
        cmocka_unit_test(plans_of_one_kernel_are_one_kind_whatever_their_shapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
