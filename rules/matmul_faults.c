#include "rules/matmul_faults.h"

#include "rules/arithmetic.h"

/* NVIDIA's bug 6580689 is reported from cuBLAS 12.6.3 to CUDA 13.4. cuBLAS's own version runs ahead
 * of the toolkit's, so all of cuBLAS 13 counts as affected. */
enum {
    FIRST_AFFECTED = 120603,
    FIRST_TRUSTED = 140000
};

bool matmul_drops_tail(const MatmulOp *matmul, const MatmulChoice *choice) {
    return choice->algorithm == MATMUL_TILED_ALGORITHM && choice->library >= FIRST_AFFECTED &&
           choice->library < FIRST_TRUSTED && choice->tiling.split > 1 &&
           matmul->size[AXIS_K] % choice->tiling.split != 0;
}

int64_t matmul_vendor_part_k(const MatmulOp *matmul) {
    return round_up(matmul->size[AXIS_K] / matmul->choice.tiling.split, MATMUL_K_STEP);
}

MatmulTiling matmul_tiling_with_tail(const MatmulOp *matmul) {
    MatmulTiling tiling = matmul->choice.tiling;
    while (matmul->size[AXIS_K] % tiling.split)
        tiling.split--;
    return tiling;
}

bool matmul_overflows_stride(const MatmulOp *matmul, const MatmulChoice *choice) {
    for (MatmulRole role = 0; role <= MATMUL_D; role++) {
        const MatmulOperand *operand = &matmul->operand[role];
        if (operand->stride[matmul_outer_axis(matmul, role)] * dtype_bytes[operand->type] >
            INT32_MAX)
            return choice->algorithm == MATMUL_TILED_ALGORITHM;
    }
    return false;
}
