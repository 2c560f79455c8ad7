/* Calls on which a cuBLASLt kernel is known to give a wrong result, although AlgoCheck passes. */
#pragma once

#include "rules/matmul.h"

/* cuBLASLt's id for its family of TMA kernels, whose tile, cluster and split can be set freely. */
enum {
    MATMUL_TILED_ALGORITHM = 66,
    MATMUL_K_STEP = 64 /* of its main loop, for 16-bit inputs */
};

/* With a split that does not divide k, that family can leave the end of k out of the sum. */
bool matmul_drops_tail(const MatmulOp *matmul, const MatmulChoice *choice);

/* How much of k the vendor's kernel gives to each part but the last. */
int64_t matmul_vendor_part_k(const MatmulOp *matmul);

/* The vendor's tiling with the largest split that divides k. It needs no more workspace. */
MatmulTiling matmul_tiling_with_tail(const MatmulOp *matmul);

/* That family also keeps a leading dimension's bytes in 31 bits. */
bool matmul_overflows_stride(const MatmulOp *matmul, const MatmulChoice *choice);
