/* Gathers and indexed adds against plain loops, which add in PyTorch's order where it has one. */
#include "dispatch/dispatch.h"
#include "tests/standin/standin.h"
#include "tests/unit/chains.h"
#include "tests/unit/floats.h"

#include <math.h>
#include <string.h>

#include <stdlib.h>

enum {
    ROWS = 23,
    WARP = 32
};

typedef struct {
    Op op;
    CudaCall call;
    DType type;
    int64_t count, width;
    int64_t *indices;
    char *old_table;
} Case;

/* A third of the indices are one row, and some rows are never used. */
static Case make_case(const char *fields, const char *planes, int count, int width) {
    Case test = {.call = {{cuda_context_current()}}, random_type(), count, width};
    make_op(&test.op, "index %s shape=%s%dx%d dtype=%s rows=%d", fields, planes, count, width,
            dtype_names[test.type], ROWS);
    test.indices = (int64_t *)noise(2L * count, DTYPE_F32, 0);
    for (int i = 0; i < count; i++)
        test.indices[i] = random_below(3) ? random_below(ROWS - 3) : ROWS - 1;
    test.call.index =
        (IndexArguments){noise((int64_t)count * width, test.type, 0),
                         noise((int64_t)ROWS * width, test.type, 0), (char *)test.indices, 1, -1};
    test.old_table = noise((int64_t)ROWS * width, test.type, 0);
    memcpy(test.old_table, test.call.index.table, (size_t)ROWS * width * dtype_bytes[test.type]);
    return test;
}

static int random_width(void) {
    return RANDOM_PICK(1, 2, 3, 4, 6, 8, 24, 70, 264);
}

static float term_at(const Case *test, int64_t place, int64_t column) {
    return at(test->call.index.list, test->type, place * test->width + column);
}

TEST(a_gather_copies_rows_and_counts_negative_indices_from_the_end) {
    for (int round = 0; round < 40; round++) {
        Case test = make_case("fn=gather wraps=1", "", 1 + random_below(700), random_width());
        test.indices[0] -= ROWS;
        run_as(RULE_INDEX_GATHER, &test.op, &test.call);
        for (int64_t i = 0; i < test.count * test.width; i++)
            expect_element(
                test.call.index.list, test.type, i,
                at(test.old_table, test.type,
                   (test.indices[i / test.width] + ROWS) % ROWS * test.width + i % test.width));
        free_buffers();
    }
    assert_int_equal(standin_take_asserts(), 0);
}

TEST(an_index_out_of_range_asserts_and_touches_nothing_outside) {
    static const int64_t wrong[] = {ROWS, -1, INT64_MIN, (1L << 32) + 1};
    for (int round = 0; round < 24; round++) {
        bool adds = round % 8 < 4;
        Case test = make_case(adds ? "fn=add" : "fn=gather", "", 300, random_width());
        test.indices[random_below(300)] = wrong[round % COUNT_OF(wrong)];
        run_as(adds ? RULE_INDEX_ADD : RULE_INDEX_GATHER, &test.op, &test.call);
        assert_true(standin_take_asserts() > 0);
        free_buffers();
    }
}

/* Small whole numbers add up exactly in any order. */
TEST(atomic_adds_reach_every_row_once_with_their_factor) {
    for (int round = 0; round < 40; round++) {
        Case test = make_case("fn=add", "", 1 + random_below(600), random_width());
        IndexArguments *given = &test.call.index;
        int64_t bytes = dtype_bytes[test.type];
        for (int64_t i = 0; i < test.count * test.width; i++)
            store_float(given->list + i * bytes, test.type, random_below(3) - 1);
        for (int64_t i = 0; i < ROWS * test.width; i++)
            store_float(given->table + i * bytes, test.type, (double)(i % 5));
        given->factor = -2;
        run_as(RULE_INDEX_ADD, &test.op, &test.call);
        for (int64_t i = 0; i < ROWS * test.width; i++) {
            float sum = (float)(i % 5);
            for (int64_t place = 0; place < test.count; place++)
                sum -= test.indices[place] == i / test.width
                           ? 2 * term_at(&test, place, i % test.width)
                           : 0;
            expect_element(given->table, test.type, i, sum);
        }
        free_buffers();
    }
}

static float sum_in_order(SegmentOrder order, DType type, float old, const float *terms,
                          int count) {
    float lanes[WARP] = {order == SEGMENT_ROUNDING ? old : 0};
    int shared = order == SEGMENT_BY_WARP ? count - count % WARP : 0;
    for (int i = 0; i < shared; i++)
        lanes[i % WARP] += terms[i];
    for (int half = WARP / 2; half; half /= 2)
        for (int lane = 0; lane < half; lane++)
            lanes[lane] += lanes[lane + half];
    for (int i = shared; i < count; i++)
        lanes[0] =
            (float)round_to_type(lanes[0] + terms[i], order == SEGMENT_ROUNDING ? type : DTYPE_F32);
    return order == SEGMENT_ROUNDING ? lanes[0] : old + lanes[0];
}

static void sort(Case *test) {
    int64_t *sorted = (int64_t *)noise(2 * test->count, DTYPE_F32, 0),
            *places = (int64_t *)noise(2 * test->count, DTYPE_F32, 0);
    int64_t next = 0;
    for (int64_t row = 0; row < ROWS; row++)
        for (int64_t place = 0; place < test->count; place++)
            if (test->indices[place] == row) {
                sorted[next] = row;
                places[next++] = place;
            }
    test->call.index.index = (char *)sorted;
    test->call.index.places = places;
}

TEST(sorted_adds_keep_each_of_pytorchs_orders) {
    static const char *const fields[] = {"fn=add_sorted order=in_turn",
                                         "fn=add_sorted order=by_warp",
                                         "fn=add_sorted order=rounding"};
    static float terms[16384];
    for (int round = 0; round < 30; round++) {
        SegmentOrder order = round % SEGMENT_ORDER_COUNT;
        int width = order == SEGMENT_BY_WARP ? 1 : random_width();
        Case test =
            make_case(fields[order], "1x", RANDOM_PICK(5, 130, width < 4 ? 14000 : 700), width);
        sort(&test);
        run_as(RULE_INDEX_ADD, &test.op, &test.call);
        for (int64_t i = 0; i < ROWS * test.width; i++) {
            int count = 0;
            for (int64_t place = 0; place < test.count; place++)
                if (test.indices[place] == i / width)
                    terms[count++] = term_at(&test, place, i % width);
            expect_element(
                test.call.index.table, test.type, i,
                sum_in_order(order, test.type, at(test.old_table, test.type, i), terms, count));
        }
        free_buffers();
    }
}

TEST(bags_add_in_turn_and_leave_out_the_padding_row) {
    enum {
        BAGS = 4,
        TERMS = 60
    };
    static const int64_t starts[] = {0, 1, 1, 22, TERMS};
    for (int round = 0; round < 24; round++) {
        Case test = make_case(round % 2 ? "fn=bag_mean terms=60" : "fn=bag_sum terms=60", "", TERMS,
                              random_width() * RANDOM_PICK(1, 2));
        int64_t bag_of[TERMS], sizes[BAGS];
        IndexArguments *given = &test.call.index;
        test.op.index.axis[0].size = BAGS;
        given->starts = (const char *)starts;
        given->weights = round % 4 == 0 ? noise(TERMS, test.type, 0) : NULL;
        given->padding = RANDOM_PICK(-1, ROWS - 1);
        given->bag_of = (char *)bag_of;
        given->bag_sizes = (char *)sizes;
        run_as(RULE_INDEX_GATHER, &test.op, &test.call);
        for (int64_t i = 0; i < BAGS * test.width; i++) {
            int64_t bag = i / test.width, size = 0;
            float sum = 0;
            for (int64_t term = starts[bag]; term < starts[bag + 1]; term++) {
                assert_int_equal(bag_of[term], bag);
                if (test.indices[term] == given->padding)
                    continue;
                sum = fmaf(
                    given->weights ? at(given->weights, test.type, term) : 1,
                    at(test.old_table, test.type, test.indices[term] * test.width + i % test.width),
                    sum);
                size++;
            }
            assert_int_equal(sizes[bag], size);
            expect_element(given->list, test.type, i, round % 2 && size ? sum / (float)size : sum);
        }
        free_buffers();
    }
}

TEST(only_atomic_adds_stay_out_of_exact_mode) {
    static const struct {
        const char *fields;
        Decline decline;
    } cases[] = {{"fn=gather shape=1000000x16", DECLINE_NONE},
                 {"fn=add_sorted shape=1x1000000x16", DECLINE_NONE},
                 {"fn=add shape=1000000x16", DECLINE_NOT_EXACT},
                 {"fn=add shape=1000000x16 list=1x1000000", DECLINE_VENDOR_IS_FAST},
                 {"fn=bag_mean shape=20000x64 terms=320000", DECLINE_NONE},
                 {"fn=bag_mean shape=20000x7 terms=320000", DECLINE_NONE},
                 {"fn=bag_mean shape=20000x63 terms=320000", DECLINE_VENDOR_IS_FAST},
                 {"fn=gather shape=1000000x16 overlap=1", DECLINE_OVERLAP},
                 {"fn=gather shape=200000000x16", DECLINE_TOO_LARGE}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Op op;
        Decision decision;
        make_op(&op, "index %s dtype=f32 rows=200000", cases[i].fields);
        op.policy.mode = MODE_EXACT;
        rules_choose(&op, &decision);
        assert_int_equal(decision.decline, cases[i].decline);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gather_copies_rows_and_counts_negative_indices_from_the_end),
        cmocka_unit_test(an_index_out_of_range_asserts_and_touches_nothing_outside),
        cmocka_unit_test(atomic_adds_reach_every_row_once_with_their_factor),
        cmocka_unit_test(sorted_adds_keep_each_of_pytorchs_orders),
        cmocka_unit_test(bags_add_in_turn_and_leave_out_the_padding_row),
        cmocka_unit_test(only_atomic_adds_stay_out_of_exact_mode),
    };
    dispatch_policy();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
