/* Replays of steps that are simple enough to work out by hand. Times are in microseconds. */
#include "dispatch/profile/measure.h"
#include "tests/unit/unit.h"

enum {
    LAPS = 1000,
    LAUNCH_US = 5,
    US = 1000
};

static Lap laps[LAPS];

/* Every lap is alike, and each plan takes `after_us`. */
static void make_laps(int64_t work_us, int64_t kernel_us, float after_us) {
    for (int64_t i = 0; i < LAPS; i++)
        laps[i] = (Lap){FAMILY_MAPS,
                        i * kernel_us * US,
                        (i + 1) * kernel_us * US,
                        (int64_t)LAUNCH_US * US,
                        work_us * US,
                        .replacement = {true, after_us * US}};
}

static Replay replay(bool has_launcher, double size, double step_us) {
    StepFigures step = {0};
    assert_true(measure_step(&(TimedStep){laps, LAPS, 1}, has_launcher, &step));
    return replay_of_usual_step(&step.replays, size, step_us * US * LAPS);
}

static void check(Replay found, double before_us, double after_us) {
    assert_float_equal(found.before_ns / US / LAPS, before_us, 0.02 * before_us);
    assert_float_equal(found.after_ns / US / LAPS, after_us, 0.02 * after_us);
}

TEST(a_job_gains_its_kernels_time_until_its_host_sets_the_pace) {
    make_laps(20, 100, 50);
    check(replay(true, 1, 101.5), 101.5, 51.5);
    make_laps(72, 100, 50);
    check(replay(true, 1, 101.5), 101.5, 70);
}

TEST(a_job_that_waits_for_its_host_gains_only_with_a_launcher) {
    make_laps(25, 4, 2);
    check(replay(true, 1, 30), 30, 23);
    check(replay(false, 1, 30), 30, 31.5);
}

TEST(the_launcher_takes_its_own_time_for_each_launch_that_is_left) {
    make_laps(0, 2, 1);
    check(replay(true, 1, 5), 5, 5);
}

TEST(the_measured_step_corrects_the_pace_only_of_a_host_that_sets_it) {
    make_laps(25, 4, 2);
    check(replay(true, 1, 36), 36, 1.2 * 23);
    make_laps(60, 100, 20);
    check(replay(true, 1, 50), 101.5, 58);
}

TEST(a_larger_step_has_longer_kernels_but_the_same_work_on_the_host) {
    make_laps(72, 100, 20);
    check(replay(true, 1.5, 152), 152, 70);
}

TEST(work_after_a_wait_is_not_hidden) {
    make_laps(1, 100, 50);
    laps[7].follows_wait = true;
    laps[7].work_ns = (int64_t)30 * US * LAPS;
    laps[7].work_before_wait_ns = (int64_t)10 * US * LAPS;
    check(replay(true, 1, 121.5), 101.5 + 20, 51.5 + 20);
}

TEST(kernels_that_run_beside_a_collective_gain_nothing) {
    make_laps(1, 100, 50);
    laps[0] = (Lap){FAMILY_COLLECTIVES, 0, laps[LAPS / 2].began_ns};
    check(replay(true, 1, 101.5), 101.5, 50 + 25 + 1.5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_gains_its_kernels_time_until_its_host_sets_the_pace),
        cmocka_unit_test(a_job_that_waits_for_its_host_gains_only_with_a_launcher),
        cmocka_unit_test(the_launcher_takes_its_own_time_for_each_launch_that_is_left),
        cmocka_unit_test(the_measured_step_corrects_the_pace_only_of_a_host_that_sets_it),
        cmocka_unit_test(a_larger_step_has_longer_kernels_but_the_same_work_on_the_host),
        cmocka_unit_test(work_after_a_wait_is_not_hidden),
        cmocka_unit_test(kernels_that_run_beside_a_collective_gain_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
