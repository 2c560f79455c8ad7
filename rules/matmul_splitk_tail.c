/* matmul.splitk_tail: replaces a kernel that can drop the end of k by one whose split divides k. */
#include "rules/matmul_faults.h"
#include "rules/matmul_tiling.h"
#include "rules/rules.h"

Decline matmul_splitk_tail_choose(const Op *op, Plan *plan) {
    const MatmulOp *matmul = &op->matmul;
    if (!matmul_drops_tail(matmul, &matmul->choice))
        return DECLINE_NO_RULE;
    RankedTiling best;
    bool modelled = matmul_tiling_applies(op->device, matmul) && !matmul->self_tuned &&
                    matmul_rank_tilings(op->device, matmul, 1, &best);
    plan->matmul.tiling = modelled ? best.tiling : matmul_tiling_with_tail(matmul);
    return DECLINE_NONE;
}
