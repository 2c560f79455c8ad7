/* Softmaxes across a middle axis, against the formulas in double precision. */
#include "dispatch/dispatch.h"
#include "tests/standin/standin.h"
#include "tests/unit/chains.h"
#include "tests/unit/floats.h"

#include <math.h>
#include <string.h>

static void check_column(const NormOp *norm, const NormArguments *given, int64_t first) {
    DType type = norm->type;
    bool is_log = norm->function == NORM_LOG_SOFTMAX;
    int64_t end = first + norm->columns * norm->inner;
    double peak = -INFINITY, sum = 0, magnitude = 0;
    for (int64_t i = first; i < end; i += norm->inner)
        peak = fmax(peak, at(given->input, type, i));
    for (int64_t i = first; i < end; i += norm->inner) {
        double term =
            norm->backward ? at(given->gradient, type, i) : exp(at(given->input, type, i) - peak);
        sum += term;
        magnitude += fabs(term);
    }
    for (int64_t i = first; i < end; i += norm->inner) {
        double x = at(given->input, type, i), share = is_log ? exp(x) : x;
        if (norm->backward)
            expect_close(given->result, type, i, at(given->gradient, type, i) - share * sum,
                         4 + fabs(share) * magnitude);
        else if (is_log)
            expect_close(given->result, type, i, x - peak - log(sum), 8);
        else
            expect_close(given->result, type, i, exp(x - peak) / sum, 4 * exp(x - peak) / sum);
    }
}

/* With `is_masked`, half the rows of column 0 are masked, all of column 1, and column 2 has a NaN.
 */
static void check(int slabs, int length, int inner, bool is_backward, bool is_masked) {
    DType type = random_type();
    Op op;
    make_op(&op, "norm fn=%s pass=%s shape=%dx%d inner=%d dtype=%s",
            random_below(2) ? "softmax" : "log_softmax", is_backward ? "backward" : "forward",
            slabs, length, inner, dtype_names[type]);
    int64_t count = (int64_t)slabs * length * inner, bytes = dtype_bytes[type];
    char *input = noise(count, type, is_backward ? -3 : RANDOM_PICK(0, 1000));
    for (int64_t row = 0; is_masked && row < length; row++) {
        store_float(input + (row * inner + 1) * bytes, type, -INFINITY);
        if (row < length / 2)
            store_float(input + row * inner * bytes, type, -INFINITY);
        store_float(input + 2 * bytes, type, NAN);
    }
    CudaCall call = {
        {cuda_context_current()},
        .norm = {input, is_backward ? noise(count, type, 0.5) : NULL, noise(count, type, 0)}};
    run_as(RULE_REDUCE_SOFTMAX, &op, &call);
    for (int64_t column = 0; column < (int64_t)slabs * inner; column++)
        check_column(&op.norm, &call.norm, column / inner * length * inner + column % inner);
    free_buffers();
}

TEST(columns_that_a_group_holds_match_the_formulas) {
    for (int round = 0; round < 80; round++)
        check(1 + random_below(4), RANDOM_PICK(1, 2, 8, 19, 33, 150),
              RANDOM_PICK(2, 3, 8, 37, 136, 129, 262), round % 2, false);
}

TEST(long_columns_match_whether_they_are_cut_or_read_twice) {
    for (int round = 0; round < 12; round++)
        check(RANDOM_PICK(1, 1, 3), RANDOM_PICK(2100, 4099), RANDOM_PICK(3, 9, 16), round % 2,
              false);
}

TEST(a_masked_column_and_a_nan_stay_in_their_columns) {
    for (int round = 0; round < 12; round++)
        check(1, RANDOM_PICK(6, 70, 4099), RANDOM_PICK(5, 16), false, true);
}

TEST(few_long_columns_fill_the_gpu_within_the_scratch) {
    Op op;
    Decision decision;
    make_op(&op, "norm fn=log_softmax shape=4x32003 inner=256 dtype=f32");
    rules_choose(&op, &decision);
    assert_true(!decision.decline && decision.plan.across.launch.blocks > 4U * op.device->sm_count);
    op.norm.scratch_bytes = 0;
    rules_choose(&op, &decision);
    assert_true(!decision.decline && !decision.plan.across.scratch_bytes);
    make_op(&op, "norm fn=softmax shape=4096x1024 inner=1024 dtype=bf16");
    rules_choose(&op, &decision);
    assert_int_equal(decision.decline, DECLINE_TOO_LARGE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_that_a_group_holds_match_the_formulas),
        cmocka_unit_test(long_columns_match_whether_they_are_cut_or_read_twice),
        cmocka_unit_test(a_masked_column_and_a_nan_stay_in_their_columns),
        cmocka_unit_test(few_long_columns_fill_the_gpu_within_the_scratch),
    };
    dispatch_policy();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
