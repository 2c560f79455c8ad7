/* Checks what the reduce rules choose, and how their ops are printed and parsed. */
#include "rules/estimate.h"
#include "rules/reduce/cost.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

static Decision decide(const char *device, const char *line) {
    Op op;
    Decision decision;
    parse_op(line, device_find(device), &op);
    rules_choose(&op, &decision);
    return decision;
}

static ReduceGeometry geometry_of(const char *line) {
    Decision decision = decide("h100", line);
    assert_int_equal(decision.decline, DECLINE_NONE);
    return decision.plan.reduce.geometry;
}

TEST(tma_needs_hopper_and_whole_vectors) {
    static const struct {
        const char *device, *line;
        RuleId rule;
    } cases[] = {
        {"h100", "reduce shape=65536x256 dim=0 dtype=bf16", RULE_REDUCE_TMA},
        {"h100", "reduce shape=65536x1021 strides=1024x1 dim=0 dtype=f16", RULE_REDUCE_TMA},
        {"h100", "reduce shape=1024x16512 dim=0 dtype=f32 order=4x16", RULE_REDUCE_TMA},
        {"h100", "reduce shape=1024x16512 dim=0 dtype=f32 order=4x17", RULE_REDUCE_DIRECT},
        {"h100", "reduce shape=65536x1024 dim=0 dtype=f32", RULE_REDUCE_DIRECT},
        {"h100", "reduce shape=576x95940 dim=0 dtype=f32", RULE_REDUCE_DIRECT},
        {"h100", "reduce shape=576x95936 dim=0 dtype=f32", RULE_REDUCE_TMA},
        {"a100", "reduce shape=65536x256 dim=0 dtype=bf16", RULE_REDUCE_DIRECT},
        {"h100", "reduce shape=65536x256 dim=0 dtype=bf16 offset=2", RULE_REDUCE_DIRECT},
        {"h100", "reduce shape=65536x1021 dim=0 dtype=f32", RULE_REDUCE_DIRECT},
        {"h100", "reduce fn=affine shape=65536x256 dim=0 dtype=f32", RULE_REDUCE_DIRECT},
        {"h100", "norm fn=rms pass=backward shape=16x4096x96 dtype=f32", RULE_REDUCE_NORM},
        {"h100", "norm fn=log_softmax shape=4096x50257 dtype=bf16", RULE_REDUCE_SOFTMAX},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(decide(cases[i].device, cases[i].line).plan.rule, cases[i].rule);
}

TEST(long_sums_are_split_and_narrow_rows_are_folded) {
    assert_int_equal(geometry_of("reduce shape=256x65536 dim=0 dtype=bf16").splits, 1);
    assert_true(geometry_of("reduce shape=401408x96 dim=0 dtype=bf16").splits > 100);
    assert_true(geometry_of("reduce shape=512x512x12 dims=2,0,1 dim=-1 dtype=f32").fold > 1);
    assert_int_equal(geometry_of("reduce shape=64x64x8192 dims=2,0,1 dim=-1 dtype=f32").fold, 1);
}

TEST(a_tile_of_narrow_rows_spans_a_cache_line_of_neighbouring_slabs) {
    ReduceGeometry near = geometry_of("reduce fn=mean shape=1256x10448x2 dim=0,2 dtype=f16");
    assert_int_equal(near.vectors.divisor, 1);
    assert_int_equal(near.tile.divisor * near.fold * 2, 128);
    ReduceGeometry far =
        geometry_of("reduce shape=10448x1256x2 strides=8000x6x1 dim=1,2 dtype=f16");
    assert_int_equal(far.tile.divisor, far.vectors.divisor);
}

TEST(the_vendors_order_is_kept_where_that_costs_little) {
    static const struct {
        const char *line;
        bool kept;
        int launches;
    } cases[] = {
        {"reduce shape=16384x768 dim=0 dtype=bf16 order=4x256", true, 2},
        {"reduce shape=1024x16384 dim=0 dtype=bf16 order=4x16", true, 1},
        {"reduce shape=512x28812 dim=0 dtype=f32 order=4x1", true, 1},
        {"reduce shape=16384x768 dim=0 dtype=bf16", false, 1},
        {"reduce shape=1000x2048 dim=0 dtype=f32 order=4x1", false, 1},
        {"reduce shape=1048576x8 dim=0 dtype=f32 order=64x1024", false, 1},
        {"reduce shape=16384x767 dim=0 dtype=bf16 order=16x22", false, 1},
        {"reduce shape=16384x768 dim=0 dtype=bf16 scratch=200000 order=4x256", false, 1},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Decision decision = decide("h100", cases[i].line);
        assert_int_equal(decision.decline, DECLINE_NONE);
        assert_int_equal(decision.plan.reduce.geometry.order.lanes != 0, cases[i].kept);
        assert_int_equal(1 + (decision.plan.reduce.partials.launch.blocks > 0), cases[i].launches);
    }
}

TEST(tall_sums_leave_no_wave_nearly_empty) {
    for (int rows = 100001; rows < 1000000; rows += 10006) {
        char line[200];
        (void)snprintf(line, sizeof line, "reduce shape=%dx323 dim=0 dtype=bf16", rows);
        int wave = 132 * 6;
        int blocks = (int)decide("h100", line).plan.reduce.launch.blocks;
        assert_in_range((blocks - 1) % wave, wave * 3 / 4, wave - 1);
    }
}

TEST(declines_name_their_cause) {
    static const struct {
        const char *line;
        Decline decline;
    } cases[] = {
        {"reduce shape=64x64 dim=0 dtype=f32", DECLINE_TOO_SMALL},
        {"reduce shape=4096x4096 dim=1 dtype=f32", DECLINE_VENDOR_IS_FAST},
        {"reduce shape=9x13928x49 dim=0,2 dtype=bf16", DECLINE_VENDOR_IS_FAST},
        {"reduce shape=4032x40x270 dim=1 dtype=f16 order=1x1", DECLINE_VENDOR_IS_FAST},
        {"reduce shape=552x92x21 dim=1 dtype=f32 order=1x1", DECLINE_NONE},
        {"reduce shape=4096x4096 dim=0,1 dtype=f32", DECLINE_VENDOR_IS_FAST},
        {"reduce shape=2830x6x2x1216 strides=43776x6x1x36 dim=0,1,2 dtype=bf16", DECLINE_NO_GAIN},
        {"reduce shape=4096x4096 dim=0 dtype=f64", DECLINE_TYPES},
        {"reduce shape=4096x4096 dim=0 dtype=f32 out_dtype=bf16", DECLINE_TYPES},
        {"reduce shape=4096x4096 dim=0 dtype=f32 overlap=1", DECLINE_OVERLAP},
        {"reduce shape=4096x4096 strides=8192x2 dim=0 dtype=f32", DECLINE_NO_INNER_AXIS},
        {"reduce shape=4294967296x8 dim=0 dtype=f32", DECLINE_TOO_LARGE},
        {"norm shape=65536x98 dtype=f32", DECLINE_MISALIGNED},
        {"norm pass=backward shape=16384x768 dtype=f32", DECLINE_VENDOR_IS_FAST},
        {"reduce shape=400000x6x7 dim=1 dtype=bf16", DECLINE_VENDOR_IS_FAST},
        {"reduce shape=400000x12x7 dims=2,0,1 dim=2 dtype=bf16", DECLINE_NONE},
        {"reduce shape=150x2x52768 dim=1 dtype=f32 out=1x150", DECLINE_NO_GAIN},
        {"reduce shape=150x4x52768 dim=1 dtype=f32 out=1x150", DECLINE_NO_GAIN},
        {"reduce shape=150x8x52768 dim=1 dtype=f32 out=1x150", DECLINE_NONE},
        {"reduce shape=44x5x35955 dim=1 dtype=bf16 out=1x132", DECLINE_NO_GAIN},
        {"reduce shape=44x8x35955 dim=1 dtype=bf16 out=1x132", DECLINE_NONE},
        {"reduce shape=17632x5x209 dim=1 dtype=bf16 out=1x17632", DECLINE_NONE},
        {"reduce shape=8x8x527680 dim=1 dtype=f32 out=1x8", DECLINE_NO_GAIN},
        {"reduce shape=8x24x527680 dim=1 dtype=f32 out=1x8", DECLINE_NONE},
        {"reduce shape=150x2x52768 dim=1 dtype=f32", DECLINE_NONE},
        {"reduce shape=256x64x16384 dims=2,0,1 dim=-1 dtype=f32", DECLINE_NONE},
        {"reduce shape=145344x323 dim=0 dtype=bf16", DECLINE_NONE},
        {"reduce fn=affine shape=4096x4096 dim=0 dtype=f32", DECLINE_VENDOR_IS_FAST},
        {"reduce fn=affine shape=6066x1600 dim=0 dtype=f32", DECLINE_VENDOR_IS_FAST},
        {"reduce fn=affine shape=6066x1600 dim=0 dtype=bf16", DECLINE_NONE},
        {"reduce fn=affine shape=1024x1024 dim=0 dtype=f32", DECLINE_VENDOR_IS_FAST},
        {"norm shape=2000x2100 dtype=f32", DECLINE_VENDOR_IS_FAST},
        {"norm shape=4096x4100 dtype=f32", DECLINE_TOO_LARGE},
        {"norm fn=log_softmax shape=65536x512 dtype=f32", DECLINE_VENDOR_IS_FAST},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(decline_names[decide("h100", cases[i].line).decline],
                            decline_names[cases[i].decline]);
}

/* The comments give Shunt's speed over the vendor's, from the H100's sweep. */
TEST(a_sum_is_left_alone_where_the_vendors_grid_fills_the_gpu_as_well) {
    static const struct {
        const char *line;
        Decline decline;
    } cases[] = {
        /* 0.95: the vendor has one full wave, and few partial sums to add at its end. */
        {"reduce shape=9671x21120 dim=0 dtype=f16 order=4x13", DECLINE_VENDOR_IS_FAST},
        /* 1.23: it has as many threads, but seven times the partial sums. */
        {"reduce shape=16384x3072 dim=0 dtype=bf16 order=4x88", DECLINE_NONE},
        /* 1.96: it has a tenth of the threads that would fill the GPU. */
        {"reduce shape=902x23680 dim=0 dtype=f16 order=4x1", DECLINE_NONE},
        /* 1.10, which is too little for a plan that adds in another order. */
        {"reduce shape=8192x7203 dim=0 dtype=f32 order=16x3", DECLINE_VENDOR_IS_FAST},
        /* 0.94: Shunt's own last wave would be nearly empty. */
        {"reduce shape=758x110013 dim=0 dtype=f32 order=16x1", DECLINE_VENDOR_IS_FAST},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(decline_names[decide("h100", cases[i].line).decline],
                            decline_names[cases[i].decline]);
}

TEST(a_few_more_rows_hardly_change_a_sums_expected_speedup) {
    double last = 0;
    for (int rows = 8192; rows <= 65536; rows += 384) {
        char line[80];
        Op op;
        Plan plan = {0};
        snprintf(line, sizeof line, "reduce shape=%dx4096 dim=0 dtype=f32 order=4x66", rows);
        parse_op(line, device_find("h100"), &op);
        reduce_direct_chooser.plan(&op, &plan);
        double speedup = reduce_speedup(&op, &plan.reduce);
        assert_true(speedup > 0.95 && speedup < 1.25);
        assert_true(!last || (speedup < last && speedup > 0.99 * last));
        last = speedup;
    }
}

TEST(a_least_size_of_zero_asks_only_whether_a_rule_can_run) {
    static const struct {
        const char *line;
        Decline usually, at_any_cost;
    } cases[] = {
        {"reduce shape=64x64 dim=0 dtype=f32", DECLINE_TOO_SMALL, DECLINE_NONE},
        {"reduce shape=64x64 dim=0 dtype=f64", DECLINE_TYPES, DECLINE_TYPES},
        {"reduce shape=150x2x52768 dim=1 dtype=f32 out=1x150", DECLINE_NO_GAIN, DECLINE_NONE},
        {"reduce shape=9671x21120 dim=0 dtype=f16 order=4x13", DECLINE_VENDOR_IS_FAST,
         DECLINE_NONE},
        {"norm pass=backward shape=16384x768 dtype=f32", DECLINE_VENDOR_IS_FAST, DECLINE_NONE},
        {"reduce fn=affine shape=4096x4096 dim=0 dtype=f32", DECLINE_VENDOR_IS_FAST, DECLINE_NONE},
        {"reduce fn=affine shape=512x300000 dim=0 dtype=f32", DECLINE_VENDOR_IS_FAST,
         DECLINE_SCRATCH_CAP},
        {"reduce fn=affine shape=512x300000 dim=0 dtype=f32 scratch=1000000000",
         DECLINE_VENDOR_IS_FAST, DECLINE_TOO_LARGE},
    };
    Device unlimited = *device_find("h100");
    unlimited.min_bytes = 0;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(decide("h100", cases[i].line).decline, cases[i].usually);
        Op op;
        Decision decision;
        parse_op(cases[i].line, &unlimited, &op);
        rules_choose(&op, &decision);
        assert_int_equal(decision.decline, cases[i].at_any_cost);
    }
}

TEST(exact_mode_leaves_every_sum_alone) {
    Op op;
    Decision decision;
    parse_op("reduce shape=65536x256 dim=0 dtype=bf16", device_find("h100"), &op);
    op.policy.mode = MODE_EXACT;
    rules_choose(&op, &decision);
    assert_int_equal(decision.decline, DECLINE_NOT_EXACT);
}

TEST(plans_for_any_size_fit_the_hardware_and_the_scratch) {
    int planned = 0;
    for (int i = 0; i < 20000; i++) {
        long size[3];
        for (int axis = 0; axis < 3; axis++)
            size[axis] = (1L + random_below(200)) << random_below(RANDOM_PICK(1, 6, 12));
        char line[200];
        (void)snprintf(line, sizeof line, "reduce shape=%ldx%ldx%ld dim=%s dtype=%s order=%dx%d",
                       size[0], size[1], size[2],
                       (const char *[]){"0", "1", "0,1", "0,2"}[random_below(4)],
                       dtype_names[random_below(3)], 1 << random_below(7),
                       1 + random_below(RANDOM_PICK(1, 20, 3000)));
        Decision decision = decide("h100", line);
        if (decision.decline)
            continue;
        const ReducePlan *plan = &decision.plan.reduce;
        assert_in_range(plan->launch.threads, 1, REDUCE_MAX_THREADS);
        assert_in_range(plan->launch.blocks, 1, INT32_MAX);
        assert_in_range(plan->launch.shared_bytes, 4, 227 << 10);
        assert_in_range(plan->scratch_bytes, 0, REDUCE_DEFAULT_SCRATCH);
        assert_in_range(plan->partials.launch.shared_bytes, 0, 64 << 10);
        assert_true(!plan->geometry.order.lanes || plan->geometry.fold > 1 ||
                    plan->launch.threads <= REDUCE_ORDERED_THREADS);
        assert_true(plan->geometry.splits == 1 || plan->geometry.order.lanes ||
                    plan->geometry.tiles.divisor <= REDUCE_MAX_SPLIT_TILES);
        planned++;
    }
    assert_true(planned > 10000);
}

TEST(lines_read_back_as_they_print) {
    static const char *const lines[] = {
        "reduce shape=65536x256 dim=0 dtype=bf16",
        "reduce shape=12x48x300 strides=1x3600x12 dim=2 dtype=f32",
        ("reduce fn=mean shape=5x900x70 strides=64800x72x1 dim=0,1 dtype=f16 offset=4 out=2 "
         "out_dtype=f32 out_offset=8 scratch=0 order=4x9 accumulate=1 overlap=1"),
        "norm fn=log_softmax pass=backward shape=16384x50257 dtype=f32 offset=4 overlap=1",
    };
    for (int i = 0; i < COUNT_OF(lines); i++) {
        Op op;
        char printed[OP_LINE_BYTES];
        TextBuffer buffer = TEXT_BUFFER(printed);
        parse_op(lines[i], devices, &op);
        op_print(&op, &buffer);
        assert_string_equal(printed, lines[i]);
    }
}

TEST(bad_lines_say_what_is_wrong) {
    static const char *const cases[][2] = {
        {"reduce shape=8x8 dtype=f32", "dim= is missing"},
        {"reduce shape=8x8 dim=2 dtype=f32", "from -2 to 1"},
        {"reduce shape=8x8 dim=-3 dtype=f32", "from -2 to 1"},
        {"reduce shape=8x8 dim=1,-1 dtype=f32", "different axes"},
        {"reduce shape=8x8 dim=rows dtype=f32", "from -2 to 1"},
        {"reduce shape=8x8 dim=, dtype=f32", "names no axis"},
        {"reduce shape=8x0 dim=0 dtype=f32", "sizes of 1 or more"},
        {"reduce shape=8x8 dim=0 dtype=f32 out=0", "strides of 1 or more"},
        {"reduce shape=8x8 dim=0 dtype=f32 fn=max", "sum, mean"},
        {"reduce shape=8x8 dim=0 dtype=f32 order=3x1", "a power of two up to 64"},
        {"reduce shape=8x8 dim=0 dtype=f32 order=4", "LANESxBLOCKS"},
        {"norm shape=8x8 dtype=f32 pass=back", "forward, backward"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

static Gain gain_of(const char *device, const char *line) {
    Op op;
    Decision decision;
    parse_op(line, device_find(device), &op);
    rules_choose(&op, &decision);
    assert_int_equal(decision.decline, DECLINE_NONE);
    return estimate_gain(&op, &decision.plan);
}

#define STATISTICS "channels fn=batch pass=statistics "

TEST(a_batch_norm_with_channels_first_saves_as_much_in_any_type) {
    uint64_t first = gain_of("h200", STATISTICS "shape=256x64x3136 dtype=bf16").call_ns;
    assert_in_range(gain_of("h200", STATISTICS "shape=256x64x3136 dtype=f32").call_ns, first - 1,
                    first + 1);
    assert_true(first > 5 * gain_of("h200", STATISTICS "shape=802816x64x1 dtype=bf16").call_ns);
}

TEST(a_plan_that_memory_does_not_limit_takes_as_long_on_either_card) {
    const char *add = "index fn=add shape=1000000x16 dtype=f32 rows=200000";
    assert_in_range(100 * gain_of("h100", add).own_ns / gain_of("h200", add).own_ns, 99, 101);
    const char *sum = "reduce shape=16384x3072 dim=0 dtype=bf16 order=4x88";
    assert_in_range(100 * gain_of("h100", sum).own_ns / gain_of("h200", sum).own_ns, 120, 135);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tma_needs_hopper_and_whole_vectors),
        cmocka_unit_test(long_sums_are_split_and_narrow_rows_are_folded),
        cmocka_unit_test(a_tile_of_narrow_rows_spans_a_cache_line_of_neighbouring_slabs),
        cmocka_unit_test(the_vendors_order_is_kept_where_that_costs_little),
        cmocka_unit_test(tall_sums_leave_no_wave_nearly_empty),
        cmocka_unit_test(declines_name_their_cause),
        cmocka_unit_test(a_sum_is_left_alone_where_the_vendors_grid_fills_the_gpu_as_well),
        cmocka_unit_test(a_few_more_rows_hardly_change_a_sums_expected_speedup),
        cmocka_unit_test(a_least_size_of_zero_asks_only_whether_a_rule_can_run),
        cmocka_unit_test(exact_mode_leaves_every_sum_alone),
        cmocka_unit_test(plans_for_any_size_fit_the_hardware_and_the_scratch),
        cmocka_unit_test(lines_read_back_as_they_print),
        cmocka_unit_test(bad_lines_say_what_is_wrong),
        cmocka_unit_test(a_batch_norm_with_channels_first_saves_as_much_in_any_type),
        cmocka_unit_test(a_plan_that_memory_does_not_limit_takes_as_long_on_either_card),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
