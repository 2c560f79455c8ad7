/* matmul.splitk_tail: where the vendor's split would drop the end of k, the same kernel runs with a
 * neighbouring split that does not. */
#include "rules/chooser.h"
#include "rules/matmul/tile_model.h"
#include "rules/op/matmul_faults.h"
#include "rules/tensor/arithmetic.h"

enum {
    /* The kernels keep this many bytes of counters in the workspace, beside the parts' sums. */
    COUNTER_BYTES = 1024,
    /* Storing a tile of one part and adding it up takes as long as this many stages. */
    STORE_STAGES = 6,
    /* The search tries splits of up to this many parts more than the vendor's. */
    MORE_PARTS = 16
};

/* Scratch is worth taking only if the caller's workspace leaves a correction this much slower. */
static const double scratch_gain = 1.5;

static int64_t part_bytes(const MatmulOp *matmul) {
    return matmul->size[AXIS_BATCH] * matmul->size[AXIS_M] * matmul->size[AXIS_N] *
           dtype_bytes[DTYPE_F32];
}

/* A tile or a cluster of unknown shape has sides of 0, and counts as 1 by 1. */
static int64_t tiles_along(int64_t size, int tile, int cluster) {
    return round_up(ceil_div(size, MAX(tile, 1)), MAX(cluster, 1));
}

/* Estimates a kernel's time as the stages that one SM runs in sequence: those of one part of k, for
 * each wave of tiles. */
static int64_t stages_in_turn(const Op *op, int split) {
    const MatmulOp *matmul = &op->matmul;
    const MatmulTiling *tiling = &matmul->choice.tiling;
    int64_t blocks = matmul->size[AXIS_BATCH] * split *
                     tiles_along(matmul->size[AXIS_N], tiling->tile.n, tiling->cluster.n) *
                     tiles_along(matmul->size[AXIS_M], tiling->tile.m, tiling->cluster.m);
    /* A cluster must lie within one group of SMs, so large clusters leave an eleventh of the SMs
     * unused. */
    int sms = matmul->sm_target > 0 ? matmul->sm_target : op->device->sm_count;
    sms -= tiling->cluster.n * tiling->cluster.m > 2 ? sms / 11 : 0;
    int64_t stages = ceil_div(
        matmul->size[AXIS_K],
        (int64_t)split * (matmul->choice.stage_k ? matmul->choice.stage_k : MATMUL_K_STEP));
    return ceil_div(blocks, sms) * (stages + (split > 1 ? STORE_STAGES : 0));
}

static int fastest_sound_split(const Op *op, int64_t room_bytes) {
    MatmulChoice other = op->matmul.choice;
    int64_t most = MIN(MIN(other.tiling.split + MORE_PARTS, INT16_MAX),
                       (room_bytes - COUNTER_BYTES) / part_bytes(&op->matmul));
    int best = 1;
    for (int split = 2; split <= most; split++) {
        other.tiling.split = (int16_t)split;
        if (!matmul_drops_tail(&op->matmul, &other) &&
            stages_in_turn(op, split) < stages_in_turn(op, best))
            best = split;
    }
    return best;
}

static Decline covers(const Op *op) {
    return matmul_drops_tail(&op->matmul, &op->matmul.choice) ? DECLINE_NONE : DECLINE_NO_RULE;
}

static Decline plan_sound_split(const Op *op, Plan *plan) {
    const MatmulOp *matmul = &op->matmul;
    plan->matmul.tiling = matmul->choice.tiling;
    int split = fastest_sound_split(op, matmul->workspace_bytes);
    int in_scratch = matmul->no_scratch ? 1 : fastest_sound_split(op, matmul->scratch_bytes);
    if ((double)stages_in_turn(op, split) > scratch_gain * (double)stages_in_turn(op, in_scratch) &&
        in_scratch > 1) {
        split = in_scratch;
        plan->matmul.scratch_bytes = COUNTER_BYTES + split * part_bytes(matmul);
    }
    plan->matmul.tiling.split = (int16_t)split;
    return DECLINE_NONE;
}

static void describe(const Plan *plan, PlanFields *fields) {
    tile_model_describe(&plan->matmul.tiling, fields);
    if (plan->matmul.scratch_bytes)
        plan_add_number(fields, "scratch_bytes", plan->matmul.scratch_bytes);
}

/* A wrong result is corrected at any cost, so this rule never asks whether it pays. */
const Chooser matmul_splitk_tail_chooser = {
    .covers = covers,
    .plan = plan_sound_split,
    .describe = describe,
};
