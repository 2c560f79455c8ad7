/* Calls on which a cuBLASLt kernel is known to give a wrong result, although AlgoCheck passes. */
#pragma once

#include "rules/matmul.h"

/* cuBLASLt's id for its family of TMA kernels, whose tile, cluster and split can be set freely. */
enum {
    MATMUL_TILED_ALGORITHM = 66
};

/* With a split that does not divide k, that family can leave the end of k out of the sum. */
bool matmul_drops_tail(const MatmulOp *matmul, const MatmulChoice *choice);

/* The vendor's tiling with the largest split that divides k. It needs no more workspace. */
MatmulTiling matmul_tiling_with_tail(const MatmulOp *matmul);

/* That family also keeps a leading dimension's bytes in 31 bits. */
bool matmul_overflows_stride(const MatmulOp *matmul, const MatmulChoice *choice);
