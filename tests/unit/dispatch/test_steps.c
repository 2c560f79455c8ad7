/* A change from the control file waits for a step's end, for as long as one is to be expected. */
#include "dispatch/policy.h"
#include "dispatch/rollout/steps.h"
#include "shim/clock.h"
#include "tests/unit/unit.h"

static int64_t now_seconds = 1;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int clock_gettime(clockid_t clock, struct timespec *time) {
    (void)clock;
    *time = (struct timespec){now_seconds};
    return 0;
}

static void take_step(int64_t seconds) {
    now_seconds += seconds;
    steps_notice(STEP_ROLE_BACKWARD);
    assert_true(steps_end());
}

TEST(a_long_step_is_awaited_right_after_a_change_of_mode) {
    policy_put_in_force((Policy){MODE_ON});
    for (int step = 0; step < 4; step++)
        take_step(60);
    policy_put_in_force((Policy){MODE_EXACT});
    for (int step = 0; step < 4; step++) {
        take_step(30);
        now_seconds += 29;
        assert_true(steps_end_is_expected());
    }
    assert_int_equal(steps_typical_ns(), 59 * NS_PER_SECOND);
    now_seconds += 300;
    assert_false(steps_end_is_expected());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_step_is_awaited_right_after_a_change_of_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
