/* matmul.small's kernels against sums in double precision. */
#include "dispatch/dispatch.h"
#include "rules/op/matmul.h"
#include "tests/standin/standin.h"
#include "tests/unit/chains.h"
#include "tests/unit/floats.h"

#include <math.h>
#include <string.h>

static bool is_dense;

/* The matrix may be transposed, have gaps, be shared by the batch and start off a vector. */
static char *draw_matrix(MatmulOp *matmul, MatmulRole role) {
    MatmulOperand *operand = &matmul->operand[role];
    bool is_flipped = role != MATMUL_D && random_below(2);
    MatmulAxis inner = is_flipped ? matmul_axes[role].rows : matmul_axes[role].columns;
    MatmulAxis outer = matmul_other_axis(role, inner);
    operand->stride[inner] = 1;
    operand->stride[outer] = matmul->size[inner] + (is_dense ? 0 : RANDOM_PICK(0, 0, 1, 4, 40));
    operand->stride[AXIS_BATCH] =
        role == MATMUL_B && random_below(4) == 0 ? 0 : operand->stride[outer] * matmul->size[outer];
    Layout view;
    matmul_view(matmul, role, &view);
    int64_t skipped = RANDOM_PICK(0, 0, 0, 1, 2);
    return noise(layout_span_bytes(&view) / view.element_bytes + skipped, (DType)operand->type, 0) +
           skipped * view.element_bytes;
}

static int64_t offset_of(const MatmulOp *matmul, MatmulRole role,
                         const int64_t place[MATMUL_AXES]) {
    int64_t offset = 0;
    for (MatmulAxis axis = 0; axis < MATMUL_AXES; axis++)
        offset += place[axis] * matmul->operand[role].stride[axis];
    return offset;
}

static const char *check(DType type, int batch, int m, int n, int k) {
    Op op;
    op_init(&op, OP_MATMUL, cuda_context_current()->device);
    MatmulOp *matmul = &op.matmul;
    matmul_init(matmul, batch, m, n, k, type);
    matmul->bias = random_below(3) == 0;
    if (matmul->bias)
        matmul->operand[MATMUL_BIAS] = (MatmulOperand){.stride[AXIS_N] = 1, .type = type};
    CudaCall call = {{cuda_context_current()},
                     .product = {draw_matrix(matmul, MATMUL_A), draw_matrix(matmul, MATMUL_B),
                                 matmul->bias ? noise(n, type, 0) : NULL,
                                 draw_matrix(matmul, MATMUL_D), 0.5F}};
    const ProductArguments *given = &call.product;
    matmul_set_addresses(matmul, (const void *[]){given->a, given->b, NULL, given->d, given->bias});
    run_as(RULE_MATMUL_SMALL, &op, &call);
    for (int64_t i = 0; i < (int64_t)batch * m * n; i++) {
        int64_t place[] = {i / n / m, i / n % m, i % n, 0};
        double sum = given->bias ? at(given->bias, type, i % n) : 0;
        for (; place[AXIS_K] < k; place[AXIS_K]++)
            sum += 0.5 * at(given->a, type, offset_of(matmul, MATMUL_A, place)) *
                   at(given->b, type, offset_of(matmul, MATMUL_B, place));
        expect_close(given->d, type, offset_of(matmul, MATMUL_D, place), sum, 4.0 * k);
    }
    free_buffers();
    return standin_last_kernel();
}

TEST(tiny_and_skinny_matrices_match_in_any_layout) {
    int staged = 0;
    for (int round = 0; round < 90; round++) {
        int m = RANDOM_PICK(1, 3, 4, 7, 19, 1100, 2300), n = RANDOM_PICK(1, 3, 4, 6, 8, 15);
        is_dense = round % 2;
        const char *kernel =
            check(random_type(), 1024 / (m > n ? m : n) + 1, m, n, RANDOM_PICK(1, 3, 4, 8, 13, 18));
        assert_null(strstr(kernel, "tiles"));
        staged += strstr(kernel, "staged") != NULL;
    }
    assert_in_range(staged, 30, 70);
}

static void check_misaligned(const int (*sizes)[3], int count, const char *kernel) {
    for (int round = 0; round < 2 * count; round++) {
        const int *size = sizes[round / 2];
        assert_non_null(strstr(
            check(round % 2 ? DTYPE_F16 : DTYPE_BF16, 8, size[0], size[1], size[2]), kernel));
    }
}

TEST(small_misaligned_batches_are_staged_for_the_tensor_cores) {
    static const int sizes[][3] = {{49, 49, 32}, {49, 32, 49}, {68, 20, 92},
                                   {18, 66, 34}, {24, 17, 7},  {260, 50, 36}};
    is_dense = true;
    check_misaligned(sizes, COUNT_OF(sizes), "staged");
}

TEST(larger_ones_are_copied_in_tiles) {
    static const int sizes[][3] = {{130, 196, 196}, {20, 249, 170}};
    is_dense = false;
    check_misaligned(sizes, COUNT_OF(sizes), "tiles");
}

TEST(other_matmuls_are_left_to_the_other_rules) {
    static const char *const others[] = {
        "batch=4096 m=64 k=64 n=64 dtype=bf16",
        "batch=4096 m=49 k=32 n=49 dtype=f32",
        "batch=1000000 m=3 k=3 n=3 dtype=f64",
        "batch=1000000 m=3 k=3 n=3 dtype=f32 beta=1",
        "batch=100 m=3 k=3 n=3 dtype=f32",
        "batch=1000000000 m=3 k=3 n=3 dtype=f32",
        "batch=1751 m=7 k=13 n=478 dtype=f32 a=0x1x7 b=119x1x208369",
        "batch=783 m=312 k=16 n=24 dtype=bf16 a=14976x48x1 d=67392x72x1"};
    Op op;
    Decision decision;
    for (int i = 0; i <= COUNT_OF(others); i++) {
        make_op(&op, "matmul %s", i ? others[i - 1] : "batch=1000000 m=3 k=3 n=3 dtype=f32");
        rules_choose(&op, &decision);
        assert_int_equal(!decision.decline && decision.plan.rule == RULE_MATMUL_SMALL, i == 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiny_and_skinny_matrices_match_in_any_layout),
        cmocka_unit_test(small_misaligned_batches_are_staged_for_the_tensor_cores),
        cmocka_unit_test(larger_ones_are_copied_in_tiles),
        cmocka_unit_test(other_matmuls_are_left_to_the_other_rules),
    };
    dispatch_policy();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
