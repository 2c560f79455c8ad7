/* matmul.splitk_tail: replaces a kernel that can drop the end of k. A long, plain product keeps the
 * vendor's parts of k, and so its bits wherever it was right. Others get a split that divides k. */
#include "rules/arithmetic.h"
#include "rules/matmul_cost.h"
#include "rules/matmul_faults.h"
#include "rules/matmul_tiling.h"
#include "rules/matmul_walk.h"
#include "rules/reduce_tiling.h"

MatmulPart matmul_tail_part(const MatmulOp *matmul, const MatmulPlan *plan, bool last) {
    MatmulPart whole = {.op = *matmul};
    for (MatmulRole role = 0; role < MATMUL_OPERANDS; role++)
        whole.place[role].buffer = (int)role;
    whole.op.workspace_bytes = 0;
    whole.op.no_split = true;
    whole.op.planned = false;
    whole.op.choice.tiling = plan->part_tiling[last];

    int64_t outputs = matmul->size[AXIS_M] * matmul->size[AXIS_N];
    int64_t first = last ? plan->parts - 1 : 0;
    int64_t start = first * plan->part_k;
    MatmulPart part =
        part_slice(&whole, AXIS_K, start, last ? matmul->size[AXIS_K] - start : plan->part_k);
    part_move_to_sums(&part, first * outputs * dtype_bytes[DTYPE_F32]);
    if (last || plan->parts == 2)
        return part;
    part.op.size[AXIS_BATCH] = plan->parts - 1;
    part.op.operand[MATMUL_D].stride[AXIS_BATCH] = outputs;
    for (MatmulRole role = MATMUL_A; role <= MATMUL_B; role++)
        part.op.operand[role].stride[AXIS_BATCH] =
            plan->part_k * part.op.operand[role].stride[AXIS_K];
    return part;
}

/* With no least size, as in tests, all are. */
static bool parts_are_long(const Op *op) {
    return matmul_vendor_part_k(&op->matmul) >= op->device->matmul.least_part_k ||
           !op->device->min_bytes;
}

/* The kernel that adds the parts has no epilogue. A graph that may be updated must not depend on
 * whether that kernel is loaded yet. */
static bool can_keep_parts(const MatmulOp *matmul) {
    int64_t outputs = matmul->size[AXIS_M] * matmul->size[AXIS_N];
    int32_t type = matmul->operand[MATMUL_D].type;
    return matmul->size[AXIS_BATCH] == 1 && matmul->beta == BETA_ZERO && !matmul->bias &&
           !matmul->activation && !matmul->no_scratch && !matmul_can_rearrange(matmul) &&
           (type == matmul->operand[MATMUL_A].type || type == DTYPE_F32) &&
           matmul->size[AXIS_K] > MAX(MATMUL_K_STEP, matmul->choice.tiling.split) &&
           outputs <= MIN(matmul->workspace_bytes, INT32_MAX) / matmul->choice.tiling.split /
                          dtype_bytes[DTYPE_F32];
}

static void keep_parts(const Op *op, MatmulPlan *plan) {
    const MatmulOp *matmul = &op->matmul;
    plan->part_k = matmul_vendor_part_k(matmul);
    plan->parts =
        (int)MIN(matmul->choice.tiling.split, ceil_div(matmul->size[AXIS_K], plan->part_k));
    for (int last = 0; last < 2; last++) {
        MatmulPart part = matmul_tail_part(matmul, plan, last);
        RankedTiling best;
        matmul_rank_tilings(op->device, &part.op, 1, &best);
        plan->part_tiling[last] = best.tiling;
    }
    const MatmulOperand *output = &matmul->operand[MATMUL_D];
    ReduceShape sums = {.columns = {matmul->size[AXIS_N], 1, 1},
                        .slabs = {1, {{matmul->size[AXIS_M], 0, output->stride[AXIS_M]}}}};
    reduce_plan_partials(op->device, &sums, (ReduceOrder){1, (uint32_t)plan->parts},
                         (DType)output->type, &plan->partials);
}

Decline matmul_splitk_tail_choose(const Op *op, Plan *plan) {
    const MatmulOp *matmul = &op->matmul;
    if (!matmul_drops_tail(matmul, &matmul->choice))
        return DECLINE_NO_RULE;
    RankedTiling best;
    bool modelled = matmul_tiling_applies(op->device, matmul) && !matmul->self_tuned &&
                    matmul_rank_tilings(op->device, matmul, 1, &best);
    plan->matmul.tiling = modelled ? best.tiling : matmul_tiling_with_tail(matmul);
    if (modelled && parts_are_long(op) && can_keep_parts(matmul))
        keep_parts(op, &plan->matmul);
    return DECLINE_NONE;
}

void matmul_splitk_tail_describe(const Plan *plan, PlanFields *fields) {
    matmul_tiling_describe(plan, fields);
    if (!plan->matmul.parts)
        return;
    plan_add_number(fields, "parts", plan->matmul.parts);
    plan_add_number(fields, "part_k", plan->matmul.part_k);
}
