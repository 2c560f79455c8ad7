/* The kernels that keep PyTorch's order of addition, bit for bit against that order spelt out one
 * term at a time. The terms span many magnitudes, so another order gives other bits. */
#include "dispatch/cuda/backend.h"
#include "tests/unit/floats.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Device device;
static CudaQueue queue;

static float *noise(int count) {
    float *values = malloc((size_t)count * sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = ldexpf((float)random_below(2000001) - 900000, -20 - random_below(8));
    return values;
}

static Plan run(const Op *op, CudaCall call) {
    Decision decision;
    rules_choose(op, &decision);
    assert_int_equal(decision.decline, DECLINE_NONE);
    assert_int_equal(cuda_backend.run(&call, op, &decision.plan), DECLINE_NONE);
    return decision.plan;
}

static void assert_same(float actual, float expected) {
    if (actual != expected)
        fail_msg("%a, not %a", actual, expected);
}

static float halved(float *sums, int count) {
    for (int half = count / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            sums[i] += sums[i + half];
    return sums[0];
}

static float sum_in_order(const float *terms, int count, int stride, int lanes, int blocks) {
    float totals[REDUCE_MAX_ORDER_LANES] = {0};
    for (int block = 0; block < blocks; block++) {
        float strands[REDUCE_MAX_ORDER_LANES] = {0};
        for (int lane = 0; lane < lanes; lane++) {
            float turns[4] = {0};
            for (int row = block * lanes + lane, turn = 0; row < count; row += lanes * blocks)
                turns[turn++ % 4] += terms[(ptrdiff_t)row * stride];
            strands[lane] = turns[0] + turns[1] + turns[2] + turns[3];
        }
        totals[block % lanes] += halved(strands, lanes);
    }
    return halved(totals, lanes);
}

static Plan check_sum(DType type, int slabs, int rows, int columns, int lanes, int blocks) {
    char line[OP_LINE_BYTES];
    snprintf(line, sizeof line, "reduce shape=%dx%dx%d dim=1 dtype=%s out_dtype=f32 order=%dx%d",
             slabs, rows, columns, dtype_names[type], lanes, blocks);
    Op op;
    parse_op(line, &device, &op);
    int count = slabs * rows * columns;
    float *terms = noise(count);
    float *result = noise(slabs * columns);
    char *source = malloc((size_t)count * (size_t)dtype_bytes[type]);
    for (ptrdiff_t i = 0; i < count; i++) {
        terms[i] = (float)round_to_type(terms[i], type);
        store_float(source + i * dtype_bytes[type], type, terms[i]);
    }
    Plan plan = run(&op, (CudaCall){queue, .reduce = {source, (char *)result, NULL, 1}});
    for (int i = 0; i < slabs * columns; i++) {
        int first = i / columns * rows * columns + i % columns;
        assert_same(result[i], sum_in_order(terms + first, rows, columns, lanes, blocks));
    }
    free(terms);
    free(result);
    free(source);
    return plan;
}

TEST(sums) {
    int uses[KERNEL_COUNT] = {0};
    int launches[2] = {0}; /* of orders with several blocks: one, or two */
    for (int i = 0; i < 180; i++) {
        DType type = i % 3;
        device.sm_count = RANDOM_PICK(1, 2, 132);
        device.compute_capability = RANDOM_PICK(80, 90, 90);
        device.reduce.tma_stages = RANDOM_PICK(1, 2, 3);
        int lanes = RANDOM_PICK(1, 2, 4, 4, 8, 16);
        int blocks = RANDOM_PICK(1, 1, 2, 5, 37);
        int rows = lanes * blocks + 1 + random_below(600);
        int columns = RANDOM_PICK(64, 64, 72, 128, 264) + (type ? 0 : RANDOM_PICK(0, 0, 2));
        Plan plan = check_sum(type, RANDOM_PICK(1, 1, 3), rows, columns, lanes, blocks);
        uses[plan.reduce.launch.kernel]++;
        launches[plan.reduce.partials.launch.blocks > 0] += blocks > 1;
    }
    assert_true(launches[0] >= 10 && launches[1] >= 10);
    for (KernelId kernel = 0; kernel < KERNEL_COUNT; kernel++)
        if (strstr(kernel_names[kernel], "_ordered"))
            assert_in_range(uses[kernel], 3, 180);
}

TEST(narrow_rows_are_folded_in_order) {
    device.sm_count = 132;
    int folded = 0;
    for (int i = 0; i < 45; i++) {
        int lanes = RANDOM_PICK(2, 4, 8), rows = lanes * 4 * (4 + random_below(12));
        Plan plan =
            check_sum(i % 3, 1 + random_below(40), rows, RANDOM_PICK(2, 3, 7, 12), lanes, 1);
        folded += plan.reduce.geometry.fold == (uint32_t)lanes * 4;
    }
    assert_in_range(folded, 20, 44);
}

TEST(only_plans_in_the_vendor_s_order_run_in_mode_exact) {
    static const struct {
        const char *line;
        Decline decline;
    } cases[] = {
        {"reduce shape=65536x256 dim=0 dtype=bf16 order=4x256", DECLINE_NONE},
        {"reduce shape=65536x255 dim=0 dtype=bf16 order=16x64", DECLINE_NOT_EXACT},
        {"reduce fn=affine shape=65536x256 dim=0 dtype=f32 order=32x1", DECLINE_NONE},
        {"norm shape=65536x96 dtype=f32", DECLINE_NONE},
        {"norm fn=log_softmax shape=512x50256 dtype=f32", DECLINE_NOT_EXACT},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Op op;
        Decision decision;
        parse_op(cases[i].line, device_find("h100"), &op);
        op.policy.mode = MODE_EXACT;
        rules_choose(&op, &decision);
        assert_int_equal(decision.decline, cases[i].decline);
    }
}

/* The chain adds a matrix that may be transposed, stores that, and sums it and its squares. */
TEST(chains_end_in_sums_over_columns) {
    int shares[COLUMN_RUNNING_QUAD + 1] = {0};
    for (int i = 0; i < 90; i++) {
        device.sm_count = RANDOM_PICK(0, 132);
        int lanes = RANDOM_PICK(1, 2, 4, 4, 16), blocks = RANDOM_PICK(1, 1, 2, 19);
        int slabs = RANDOM_PICK(1, 1, 5), rows = 2 + random_below(RANDOM_PICK(30, 500));
        int columns = RANDOM_PICK(3, 12, 12, 35, 64, 140), count = slabs * rows * columns;
        bool is_transposed = i % 4 == 0;
        float *all[] = {noise(count),           noise(count),           noise(count),
                        noise(slabs * columns), noise(slabs * columns), noise(count)};
        char line[OP_LINE_BYTES], dense[64];
        snprintf(dense, sizeof dense, "%dx1x%d", rows * columns, columns);
        snprintf(line, sizeof line,
                 "chain dtype=f32 shape=%dx%dx%d steps=add:a:b,column_sum:1,square:1,column_mean:3 "
                 "stores=1,2,4 "
                 "column_order=%dx%d a=%s out1=%s out2=%dx1x0 out3=1x%dx0 b=%dx%dx%d",
                 slabs, columns, rows, lanes, blocks, dense, dense, columns, slabs, rows * columns,
                 is_transposed ? rows : 1, is_transposed ? 1 : columns);
        Op op;
        parse_op(line, &device, &op);
        CudaCall call = {
            queue, .chain = {{(char *)all[0], (char *)all[1], [CHAIN_FIRST_OUTPUT] = (char *)all[2],
                              (char *)all[3], (char *)all[4]},
                             {1, 0.3F}}};
        shares[run(&op, call).chain.columns.share]++;
        for (int k = 0; k < count; k++) {
            int turned = k - k % (rows * columns) + k % columns * rows + k / columns % rows;
            assert_same(all[2][k], all[0][k] + all[1][is_transposed ? turned : k]);
            all[5][k] = all[2][k] * all[2][k];
        }
        for (int k = 0; k < slabs * columns; k++) {
            int first = k / columns * rows * columns + k % columns;
            assert_same(all[3][k], sum_in_order(all[2] + first, rows, columns, lanes, blocks));
            assert_same(all[4][k % columns * slabs + k / columns],
                        0.3F * sum_in_order(all[5] + first, rows, columns, lanes, blocks));
        }
        for (int j = 0; j < COUNT_OF(all); j++)
            free(all[j]);
    }
    for (int share = 0; share < COUNT_OF(shares); share++)
        assert_in_range(shares[share], 5, 90);
}

TEST(a_norms_parameter_gradients) {
    for (int i = 0; i < 24; i++) {
        device.sm_count = RANDOM_PICK(1, 132);
        int lanes = RANDOM_PICK(1, 8, 16, 32);
        int rows = 2 + random_below(3000);
        int columns = RANDOM_PICK(8, 33, 40);
        float *all[] = {noise(rows * columns), noise(rows * columns), noise(rows),
                        noise(rows),           noise(columns),        noise(columns)};
        float *gradient = all[0], *input = all[1], *mean = all[2], *rstd = all[3];
        char line[OP_LINE_BYTES];
        snprintf(line, sizeof line, "reduce fn=affine shape=%dx%d dim=0 dtype=f32 order=%dx1", rows,
                 columns, lanes);
        Op op;
        parse_op(line, &device, &op);
        run(&op, (CudaCall){queue, .reduce = {(char *)gradient, (char *)all[5], NULL, 1,
                                              (char *)input, mean, rstd, (char *)all[4]}});
        for (int column = 0; column < columns; column++) {
            float weight[32] = {0}, bias[32] = {0};
            for (int row = 0, at = column; row < rows; row++, at += columns) {
                int lane = row / 8 % lanes;
                weight[lane] =
                    fmaf(gradient[at] * (input[at] - mean[row]), rstd[row], weight[lane]);
                bias[lane] += gradient[at];
            }
            assert_same(all[4][column], halved(weight, lanes));
            assert_same(all[5][column], halved(bias, lanes));
        }
        for (int j = 0; j < COUNT_OF(all); j++)
            free(all[j]);
    }
}

typedef struct {
    float mean, squares, terms;
} Moments;

static void join(Moments *lower, Moments upper) {
    float terms = lower->terms + upper.terms;
    float each = terms > 0 ? 1 / terms : 0;
    float gap = lower->mean - upper.mean;
    *lower = (Moments){
        fmaf(upper.mean, upper.terms * each, lower->terms * each * lower->mean),
        fmaf(gap * gap * upper.terms, lower->terms * each, lower->squares + upper.squares), terms};
}

static Moments moments_in_order(const float *row, int columns) {
    Moments lanes[128] = {0};
    for (int i = 0; i < columns; i++) {
        Moments *lane = &lanes[i / 4 % 128];
        float step = row[i] - lane->mean;
        lane->mean = fmaf(step, 1 / ++lane->terms, lane->mean);
        lane->squares = fmaf(step, row[i] - lane->mean, lane->squares);
    }
    static const int distances[] = {16, 8, 4, 2, 1, 64, 32};
    for (int level = 0; level < COUNT_OF(distances); level++)
        for (int i = 0; i < 128; i++)
            if (!(i & distances[level]))
                join(&lanes[i], lanes[i + distances[level]]);
    return lanes[0];
}

static float total_of_lanes(float lanes[4][32]) {
    float sets[4];
    for (int set = 0; set < 4; set++)
        sets[set] = halved(lanes[set], 32);
    return halved(sets, 4);
}

static void check_input_gradient(const NormArguments *row, int columns) {
    const float *input = (const float *)row->input, *gradient = (const float *)row->gradient;
    const float *weight = (const float *)row->weight;
    float mean = *row->mean, rstd = *row->rstd;
    float shifts[4][32] = {0}, slopes[4][32] = {0};
    for (int i = 0; i < columns; i++) {
        int set = i / 128 % 4, lane = i / 4 % 32;
        float weighted = gradient[i] * weight[i];
        shifts[set][lane] += weighted;
        slopes[set][lane] = fmaf(weighted * (input[i] - mean), rstd, slopes[set][lane]);
    }
    float shift = total_of_lanes(shifts), slope = total_of_lanes(slopes), count = (float)columns;
    for (int i = 0; i < columns; i++) {
        float sum = fmaf(count * weight[i], gradient[i], -((input[i] - mean) * rstd * slope));
        assert_same(((const float *)row->result)[i], (sum - shift) * (1 / count * rstd));
    }
}

TEST(layer_norms) {
    static const int widths[] = {4, 20, 44, 96, 164, 192, 384, 516, 768, 1100, 1536, 2052, 4096};
    for (int i = 0; i < 8 * COUNT_OF(widths); i++) {
        int columns = widths[i % COUNT_OF(widths)];
        float *all[] = {noise(columns), noise(columns), noise(columns), noise(columns)};
        float mean, rstd;
        NormArguments row = {(char *)all[0], NULL,  (char *)all[1], (char *)all[2],
                             NULL,           &mean, &rstd};
        for (int backward = 0; backward < 2; backward++, row.gradient = (char *)all[3]) {
            Op op;
            op_init(&op, OP_NORM, &device);
            norm_set(&op.norm, NORM_LAYER, DTYPE_F32, 1, columns, &row);
            run(&op, (CudaCall){queue, .norm = row});
        }
        Moments moments = moments_in_order(all[0], columns);
        assert_same(mean, moments.mean);
        assert_same(rstd, 1 / sqrtf(moments.squares / (float)columns));
        check_input_gradient(&row, columns);
        for (int j = 0; j < COUNT_OF(all); j++)
            free(all[j]);
    }
}

/* PyTorch's variance is NaN, not infinite, if a mean whose square overflows meets an empty lane. */
TEST(overflowing_layer_norms) {
    int kinds[2] = {0}; /* of variances: infinite, and NaN */
    for (int i = 0; i < 200; i++) {
        int columns = RANDOM_PICK(4, 8, 20, 32, 44, 64, 96, 164, 512, 768);
        float *input = noise(columns), *result = noise(columns);
        input[random_below(columns)] = ldexpf(1, 65 + random_below(6));
        float mean, rstd;
        NormArguments row = {(char *)input, NULL, (char *)result, NULL, NULL, &mean, &rstd};
        Op op;
        op_init(&op, OP_NORM, &device);
        norm_set(&op.norm, NORM_LAYER, DTYPE_F32, 1, columns, &row);
        run(&op, (CudaCall){queue, .norm = row});
        bool is_nan = isnan(moments_in_order(input, columns).squares);
        assert_true(is_nan ? isnan(rstd) : rstd == 0);
        assert_true(is_nan ? isnan(result[0]) : result[0] == 0);
        kinds[is_nan]++;
        free(input);
        free(result);
    }
    assert_true(kinds[0] >= 20 && kinds[1] >= 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums),
        cmocka_unit_test(narrow_rows_are_folded_in_order),
        cmocka_unit_test(only_plans_in_the_vendor_s_order_run_in_mode_exact),
        cmocka_unit_test(chains_end_in_sums_over_columns),
        cmocka_unit_test(a_norms_parameter_gradients),
        cmocka_unit_test(layer_norms),
        cmocka_unit_test(overflowing_layer_norms),
    };
    dispatch_policy();
    queue.context = cuda_context_current();
    device = *queue.context->device;
    device.min_bytes = 0;
    device.reduce.short_rows = 0;
    device.reduce.tma_min_steps = 1;
    device.reduce.order.few_steps = 1000;
    device.reduce.order.tma_row_fill = device.reduce.order.tma_lane_fill = 0;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
