/* Who may share scratch, and when it is taken. Each test has a context of its own. */
#include "dispatch/cuda/scratch.h"
#include "dispatch/settings.h"
#include "tests/standin/standin.h"
#include "tests/unit/unit.h"

enum {
    CAP = 8 << 20,
    PLENTY = 1 << 30
};

static int new_context(void **state) {
    (void)state;
    settings.scratch_bytes = CAP;
    standin_new_context("NVIDIA H100", 90);
    standin_set_free_memory(PLENTY);
    standin_set_capturing(NULL, false);
    standin_set_events_pending(true);
    return 0;
}

static Decline acquire(uintptr_t stream, int64_t bytes, Scratch *scratch) {
    return scratch_acquire(&(CudaQueue){cuda_context_current(), (CUstream)stream}, (size_t)bytes,
                           scratch);
}

/* The address that one plan on this stream gets. */
static CUdeviceptr use(uintptr_t stream, int64_t bytes) {
    Scratch scratch;
    assert_int_equal(acquire(stream, bytes, &scratch), DECLINE_NONE);
    assert_int_equal(scratch.base % SCRATCH_ALIGNMENT, 0);
    for (int i = 0; i < SCRATCH_TICKETS; i++)
        assert_int_equal(((const uint32_t *)scratch.tickets)[i], 0);
    scratch_release(&scratch);
    return scratch.base;
}

static bool are_apart(CUdeviceptr a, CUdeviceptr b, int64_t bytes) {
    return a + (size_t)bytes <= b || b + (size_t)bytes <= a;
}

static size_t bytes_taken(void) {
    size_t free_bytes;
    size_t total_bytes;
    cuMemGetInfo(&free_bytes, &total_bytes);
    return PLENTY - free_bytes;
}

TEST(a_stream_reuses_its_own_and_shares_with_no_other) {
    int64_t bytes = scratch_limit(SCRATCH_LARGE);
    assert_int_equal(use(1, bytes / 4), use(1, bytes));
    assert_true(are_apart(use(1, bytes), use(2, bytes), bytes));
}

TEST(two_plans_in_hand_on_one_stream_do_not_overlap) {
    Scratch outer;
    assert_int_equal(acquire(1, 1000, &outer), DECLINE_NONE);
    assert_true(are_apart(outer.base, use(1, 1000), 1000));
}

TEST(a_slab_changes_hands_only_once_its_work_is_done) {
    int64_t bytes = scratch_limit(SCRATCH_LARGE);
    CUdeviceptr first = use(1, bytes);
    CUdeviceptr second = use(2, bytes);
    Scratch scratch;
    assert_int_equal(acquire(3, bytes, &scratch), DECLINE_SCRATCH_FULL);
    standin_set_events_pending(false);
    assert_in_set(use(3, bytes), ((LargestIntegralType[]){first, second}), 2);
}

TEST(a_capture_keeps_its_own_for_good) {
    int64_t bytes = scratch_limit(SCRATCH_LARGE);
    long violations = standin_capture_violations();
    Scratch scratch;
    standin_set_capturing((CUstream)1, true);
    assert_int_equal(acquire(1, bytes, &scratch), DECLINE_CAPTURING);
    CUdeviceptr uncaptured = use(2, bytes);
    CUdeviceptr captured = use(1, bytes);
    assert_true(are_apart(uncaptured, captured, bytes));

    standin_set_events_pending(false);
    standin_set_capturing((CUstream)1, true);
    assert_int_equal(use(1, bytes), uncaptured);
    standin_set_capturing(NULL, false);
    assert_int_equal(acquire(1, bytes, &scratch), DECLINE_SCRATCH_FULL);
    assert_int_equal(standin_capture_violations(), violations);
}

TEST(no_more_is_taken_than_is_needed_or_allowed) {
    Scratch scratch;
    assert_int_equal(acquire(1, scratch_limit(SCRATCH_LARGE) + 1, &scratch), DECLINE_SCRATCH_CAP);
    assert_int_equal(bytes_taken(), 0);
    use(1, scratch_limit(SCRATCH_SMALL));
    assert_int_equal(bytes_taken(), CAP / 8);
    for (uintptr_t stream = 1; stream < 100; stream++)
        acquire(stream, (int64_t)stream << 14, &scratch);
    assert_int_equal(bytes_taken(), CAP);
}

TEST(a_job_that_is_short_of_memory_keeps_all_of_it) {
    Scratch scratch;
    standin_set_free_memory(2L * CAP);
    assert_int_equal(acquire(1, CAP / 4, &scratch), DECLINE_NO_MEMORY);
    standin_set_free_memory(PLENTY);
    assert_int_equal(acquire(1, CAP / 4, &scratch), DECLINE_NO_MEMORY);
    assert_int_equal(bytes_taken(), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_stream_reuses_its_own_and_shares_with_no_other, new_context),
        cmocka_unit_test_setup(two_plans_in_hand_on_one_stream_do_not_overlap, new_context),
        cmocka_unit_test_setup(a_slab_changes_hands_only_once_its_work_is_done, new_context),
        cmocka_unit_test_setup(a_capture_keeps_its_own_for_good, new_context),
        cmocka_unit_test_setup(no_more_is_taken_than_is_needed_or_allowed, new_context),
        cmocka_unit_test_setup(a_job_that_is_short_of_memory_keeps_all_of_it, new_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
