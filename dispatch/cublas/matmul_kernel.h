/* Finds the checked cuBLASLt algorithm for a product, and remembers it for the thread. */
#pragma once

#include "dispatch/cublas/matmul.h"

/* A kernel's descriptors are valid until the thread asks for another kernel. */
typedef struct {
    LtProblem problem;
    cublasLtMatmulAlgo_t algorithm;
} MatmulKernel;

/* Finds the kernel for a product that a fold or a pad created. With `common`, it tries the tilings
 * that are probably loaded before it asks the heuristic. */
Decline matmul_kernel_for_product(const MatmulCall *call, const Op *op, bool common,
                                  MatmulKernel *kernel);

/* Finds the kernel for the caller's own op, under a plan that changes only its kernel. */
Decline matmul_kernel_for_plan(const MatmulCall *call, const Op *op, const Plan *plan,
                               MatmulKernel *kernel);

Decline matmul_kernel_run(const MatmulKernel *kernel, const MatmulOp *matmul,
                          LtArguments arguments);
