/* Tests what the matmul rules decide at full size, and the op's line. */
#include "rules/estimate.h"
#include "rules/matmul/tile_model.h"
#include "rules/op/matmul_faults.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

#define VENDOR " workspace=33554432 cublas=130100 algorithm=66 "

static Decision decide(const char *line) {
    Op op;
    Decision decision;
    parse_op(line, device_find("h100"), &op);
    rules_choose(&op, &decision);
    return decision;
}

static MatmulPlan planned_by(RuleId rule, const char *line) {
    Decision decision = decide(line);
    if (decision.decline || decision.plan.rule != rule)
        fail_msg("%s: %s", line, decline_names[decision.decline]);
    return decision.plan.matmul;
}

TEST(a_line_survives_printing) {
    static const char *const lines[] = {
        "matmul m=16384 k=768 n=50257 dtype=bf16",
        "matmul batch=256 m=2 k=4096 n=8192 dtype=f16 a=4096x1048576x1 b=0x1x4096 d_dtype=f32",
        "matmul m=8 k=9 n=10 dtype=f32 c=12x1 c_offset=4 bias_offset=8 compute=tf32 beta=device "
        "bias=1 activation=relu overlap=partial no_split=1 sm_target=100 scratch=0",
        "matmul m=256 k=4993 n=256 dtype=bf16" VENDOR "tile=64x32 cluster=2x4 variant=3 split=3",
    };
    for (int i = 0; i < COUNT_OF(lines); i++) {
        Op op;
        char printed[OP_LINE_BYTES];
        TextBuffer buffer = TEXT_BUFFER(printed);
        parse_op(lines[i], NULL, &op);
        op_print(&op, &buffer);
        assert_string_equal(printed, lines[i]);
    }
}

TEST(a_bad_line_names_its_cause) {
    static const char *const cases[][2] = {
        {"matmul m=0 k=1 n=1 dtype=f16", "m=0"},
        {"matmul m=4 k=4 dtype=f16", "n= is missing"},
        {"matmul m=4 k=4 n=4 dtype=f16 a=3x1", "whole row"},
        {"matmul batch=2 m=4 k=4 n=4 dtype=f16 b=4x1", "3 numbers"},
        {"matmul batch=2147483647 m=2147483647 k=2147483647 n=8 dtype=f64", "2^56"},
        {"matmul batch=2147483647 m=2147483647 k=1 n=2147483647 dtype=f16 d=0x2147483647x1",
         "2^56"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Op op;
        char error[256];
        TextBuffer buffer = TEXT_BUFFER(error);
        assert_false(op_parse(cases[i][0], NULL, &buffer, &op));
        assert_non_null(strstr(error, cases[i][1]));
    }
}

TEST(a_linear_layers_misaligned_matrix_is_not_copied) {
    static const char *const lines[] = {
        "matmul m=16384 k=768 n=50257 dtype=bf16 b=1x768 bias=1",
        "matmul m=16384 k=50257 n=768 dtype=bf16",
        "matmul m=50257 k=16384 n=768 dtype=bf16 a=1x50257",
    };
    for (int i = 0; i < COUNT_OF(lines); i++)
        assert_int_not_equal(planned_by(RULE_MATMUL_PAD, lines[i]).skew_bytes, 0);
}

TEST(panels_stay_within_scratch_at_any_size) {
    MatmulPlan plan = planned_by(RULE_MATMUL_PAD,
                                 "matmul m=24576 k=4099 n=50257 dtype=f16 beta=1 scratch=50000000");
    assert_true(plan.products > 50 && plan.scratch_bytes <= 50000000);
    assert_int_equal(decide("matmul m=65536 k=4099 n=50257 dtype=f16 scratch=4096").decline,
                     DECLINE_SCRATCH_CAP);
}

TEST(padding_is_left_out_where_it_would_lose) {
    assert_int_equal(decide("matmul m=255 k=255 n=255 dtype=bf16").decline, DECLINE_NO_GAIN);
    assert_int_equal(
        decide("matmul batch=1536 m=197 k=64 n=197 dtype=bf16 b=12608x1x64 beta=1").decline,
        DECLINE_NO_GAIN);
    assert_int_equal(decide("matmul m=4097 k=4097 n=4097 dtype=f32").decline, DECLINE_TYPES);
    planned_by(RULE_MATMUL_PAD, "matmul m=4097 k=4097 n=4097 dtype=f32 compute=tf32");
}

TEST(padding_must_pay_for_the_hosts_launches_and_planning) {
    Device device = *device_find("h100");
    Op op;
    Decision decision;
    parse_op("matmul m=5003 k=1001 n=768 dtype=bf16", &device, &op);
    rules_choose(&op, &decision);
    assert_int_equal(decision.decline, DECLINE_NO_GAIN);
    device.matmul.host = (MatmulHostCosts){0};
    rules_choose(&op, &decision);
    assert_int_equal(decision.decline, DECLINE_NONE);
}

TEST(a_saving_is_less_the_launches_of_each_call_and_the_planning_of_the_first) {
    Op op;
    Decision decision;
    parse_op("matmul m=16384 k=50257 n=768 dtype=bf16", device_find("h100"), &op);
    rules_choose(&op, &decision);
    Gain gain = estimate_gain(&op, &decision.plan);
    const MatmulPlan *plan = &decision.plan.matmul;
    uint64_t first = estimate_total_ns(&gain, 1);
    uint64_t second = estimate_total_ns(&gain, 2) - first;
    assert_true(0 < first && first < second);
    assert_true((double)second < 1000 * (plan->vendor_us - plan->time_us - plan->copies));

    parse_op("matmul m=12544 k=256 n=2976 dtype=bf16 a=1x12544" VENDOR
             "tile=192x192 cluster=1x2 variant=6 split=1",
             op.device, &op);
    rules_choose(&op, &decision);
    gain = estimate_gain(&op, &decision.plan);
    assert_int_equal(estimate_total_ns(&gain, 1), 0);
    assert_int_not_equal(estimate_total_ns(&gain, 100), 0);
}

TEST(folds_copy_only_what_cannot_merge) {
#define SHARED "matmul batch=256 m=2 k=4096 n=8192 dtype=bf16 b=0x8192x1"
    assert_int_equal(planned_by(RULE_MATMUL_FOLD, SHARED).copies, 0);
    assert_true(
        planned_by(RULE_MATMUL_FOLD, SHARED " a=4096x1048576x1 d=8192x2097152x1").batch_inner);
    assert_int_equal(planned_by(RULE_MATMUL_FOLD, SHARED " a=4096x1048576x1").staged,
                     ROLE_BIT(MATMUL_A));
    MatmulPlan left =
        planned_by(RULE_MATMUL_FOLD, "matmul batch=64 m=4096 k=4096 n=1 dtype=f16 a=0x4096x1");
    assert_true(left.folded == AXIS_N && left.copies == 0);
    assert_int_equal(decide("matmul batch=256 m=2 k=4096 n=8192 dtype=bf16").decline,
                     DECLINE_NO_RULE);
}

TEST(a_batch_that_is_bound_by_arithmetic_either_way_is_not_folded) {
    assert_int_equal(decide("matmul batch=12 m=375 k=3184 n=272 dtype=bf16 b=0x272x1").decline,
                     DECLINE_NO_GAIN);
    planned_by(RULE_MATMUL_FOLD, "matmul batch=64 m=16 k=1024 n=1024 dtype=bf16 b=0x1024x1");
}

TEST(a_misaligned_shared_operand_is_staged_once) {
    MatmulPlan plan =
        planned_by(RULE_MATMUL_FOLD, "matmul batch=256 m=8 k=4096 n=4096 dtype=bf16 b=0x4097x1");
    assert_true(plan.staged == ROLE_BIT(MATMUL_B) && plan.copies == 1);
}

TEST(the_tile_rule_wants_a_clear_gain_on_a_library_that_it_knows) {
#define SHORT_K "matmul m=12544 k=256 n=2976 dtype=bf16 a=1x12544"
    planned_by(RULE_MATMUL_TILE, SHORT_K VENDOR "tile=192x192 cluster=1x2 variant=6 split=1");
    assert_int_equal(decide(SHORT_K VENDOR "tile=176x128 cluster=1x2 variant=2 split=1").decline,
                     DECLINE_NO_GAIN);
    assert_int_equal(
        decide(SHORT_K " cublas=120804 algorithm=66 tile=192x192 cluster=1x2 split=1").decline,
        DECLINE_LIBRARY_VERSION);
    assert_int_equal(decide("matmul m=28288 k=144 n=2776 dtype=bf16" VENDOR
                            "tile=128x256 cluster=1x2 variant=6 split=1")
                         .decline,
                     DECLINE_TOO_SMALL);
}

TEST(each_card_has_its_own_tile_model) {
    static const char line[] = "matmul m=1472 k=1792 n=32128 dtype=bf16 a=1x1472" VENDOR
                               "tile=256x128 cluster=1x2 variant=7 split=1";
    Op op;
    Decision decision;
    parse_op(line, device_find("h200"), &op);
    rules_choose(&op, &decision);
    assert_true(!decision.decline && decision.plan.rule == RULE_MATMUL_TILE);
    assert_int_equal(decide(line).decline, DECLINE_NO_GAIN);
}

/* A ranking with room for every tiling rules none out. */
TEST(the_short_search_finds_the_tiling_that_the_full_one_ranks_first) {
    static RankedTiling all[1 << 14];
    for (int i = 0; i < 60; i++) {
        const Device *device = device_find(i % 2 ? "h100" : "h200");
        MatmulOp matmul;
        matmul_init(&matmul, 1, 1 + random_below(9000), 8L * (1 + random_below(500)),
                    8L * (1 + random_below(500)), DTYPE_BF16);
        matmul.choice = (MatmulChoice){130100, MATMUL_TILED_ALGORITHM};
        matmul.workspace_bytes = 32 << 20;
        assert_true(tile_model_rank(device, &matmul, COUNT_OF(all), all) < COUNT_OF(all));
        RankedTiling best;
        assert_true(tile_model_find_under(device, &matmul, all[0].us * 1.001, &best));
        assert_memory_equal(&best.tiling, &all[0].tiling, sizeof best.tiling);
        assert_false(tile_model_find_under(device, &matmul, all[0].us, &best));
    }
}

TEST(no_ranked_tiling_drops_a_tail_or_overruns_the_workspace) {
    for (int i = 0; i < 300; i++) {
        MatmulOp matmul;
        matmul_init(&matmul, 1, 8 << random_below(10), 8 << random_below(10),
                    1 + random_below(40000), DTYPE_BF16);
        matmul.choice = (MatmulChoice){130100, MATMUL_TILED_ALGORITHM};
        matmul.workspace_bytes = RANDOM_PICK(0, 1 << 20, 32 << 20);
        matmul.no_split = random_below(4) == 0;
        RankedTiling ranked[8];
        assert_int_equal(tile_model_rank(device_find("h200"), &matmul, COUNT_OF(ranked), ranked),
                         COUNT_OF(ranked));
        for (int j = 0; j < COUNT_OF(ranked); j++) {
            int64_t split = ranked[j].tiling.split;
            assert_int_equal(matmul.size[AXIS_K] % split, 0);
            assert_true(split == 1 ||
                        (!matmul.no_split && split * matmul.size[AXIS_M] * matmul.size[AXIS_N] * 4 <
                                                 matmul.workspace_bytes));
            assert_true(j == 0 || ranked[j - 1].us <= ranked[j].us);
        }
    }
}

static Decision decide_split(int k, int split, const char *extra) {
    char line[OP_LINE_BYTES];
    snprintf(line, sizeof line,
             "matmul m=256 k=%d n=256 dtype=bf16 a=1x256 algorithm=66 tile=64x64 cluster=2x1 "
             "split=%d %s",
             k, split, extra);
    return decide(line);
}

static bool is_corrected(int k, int split, const char *extra) {
    return decide_split(k, split, extra).plan.rule == RULE_MATMUL_SPLITK_TAIL;
}

TEST(a_split_is_corrected_only_where_it_drops_the_tail) {
    assert_true(is_corrected(4993, 6, "cublas=130100"));
    assert_true(is_corrected(4997, 6, "cublas=130100"));
    /* With more parts than terms, the kernel can even crash. */
    assert_true(is_corrected(8, 12, "cublas=130100"));
    assert_false(is_corrected(4992, 6, "cublas=130100"));
    assert_false(is_corrected(4991, 6, "cublas=130100"));
    assert_false(is_corrected(4999, 6, "cublas=130100"));
    assert_false(is_corrected(4993, 6, "cublas=130100 stage=128"));
    assert_true(is_corrected(4999, 6, "cublas=130100 stage=0"));
    assert_false(is_corrected(4993, 6, "cublas=120601"));
    assert_true(is_corrected(4993, 6, "cublas=120603"));
    assert_true(is_corrected(4993, 6, "cublas=130700"));
    assert_false(is_corrected(4993, 6, "cublas=130800"));
}

TEST(a_correction_keeps_the_kernel_and_takes_a_sound_split_nearby) {
    static const char *const extras[] = {"cublas=130100",
                                         "cublas=130100 workspace=33554432 opaque=1",
                                         "cublas=120804 workspace=33554432 self_tuned=1"};
    for (int i = 0; i < 300; i++) {
        int split = 4 + random_below(4);
        int k = split * 64 * (8 + random_below(200)) + 1 + random_below(split - 1);
        Decision decision = decide_split(k, split, extras[i % COUNT_OF(extras)]);
        MatmulPlan plan = decision.plan.matmul;
        assert_true(!decision.decline && decision.plan.rule == RULE_MATMUL_SPLITK_TAIL);
        assert_true(k % plan.tiling.split == 0 || k / plan.tiling.split % 64 != 0);
        assert_true(3 * plan.tiling.split >= 2 * split);
        assert_true(plan.tiling.tile.n == 64 && plan.tiling.cluster.n == 2);
        assert_int_equal(plan.scratch_bytes > 0, i % COUNT_OF(extras) == 0);
    }
    Decision cramped = decide_split(4993, 6, "cublas=130100 workspace=1100000 scratch=0");
    assert_int_equal(cramped.plan.matmul.tiling.split, 4);
    assert_true(decide_split(4993, 6, "cublas=130100").plan.matmul.scratch_bytes);
    assert_false(decide_split(4993, 6, "cublas=130100 no_scratch=1").plan.matmul.scratch_bytes);
    assert_int_equal(
        decide_split(257, 2, "cublas=130100 workspace=33554432").plan.matmul.tiling.split, 1);
    /* Every split from 2 to 6 drops this k's last term. */
    assert_true(decide_split(3841, 4, "cublas=130100").plan.matmul.tiling.split >= 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_survives_printing),
        cmocka_unit_test(a_bad_line_names_its_cause),
        cmocka_unit_test(a_linear_layers_misaligned_matrix_is_not_copied),
        cmocka_unit_test(panels_stay_within_scratch_at_any_size),
        cmocka_unit_test(padding_is_left_out_where_it_would_lose),
        cmocka_unit_test(padding_must_pay_for_the_hosts_launches_and_planning),
        cmocka_unit_test(a_saving_is_less_the_launches_of_each_call_and_the_planning_of_the_first),
        cmocka_unit_test(folds_copy_only_what_cannot_merge),
        cmocka_unit_test(a_batch_that_is_bound_by_arithmetic_either_way_is_not_folded),
        cmocka_unit_test(a_misaligned_shared_operand_is_staged_once),
        cmocka_unit_test(the_tile_rule_wants_a_clear_gain_on_a_library_that_it_knows),
        cmocka_unit_test(each_card_has_its_own_tile_model),
        cmocka_unit_test(the_short_search_finds_the_tiling_that_the_full_one_ranks_first),
        cmocka_unit_test(no_ranked_tiling_drops_a_tail_or_overruns_the_workspace),
        cmocka_unit_test(a_split_is_corrected_only_where_it_drops_the_tail),
        cmocka_unit_test(a_correction_keeps_the_kernel_and_takes_a_sound_split_nearby),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
