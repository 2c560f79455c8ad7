/* This backend runs the plans of matmuls through the job's own cuBLASLt. */
#pragma once

#include "dispatch/cublas/lt_problem.h"
#include "dispatch/cuda/check/shadow_check.h"
#include "dispatch/cuda/context.h"
#include "dispatch/dispatch.h"

typedef struct {
    CudaQueue queue;
    LtProblem problem;              /* It has descriptors only if the caller gave them. */
    LtArguments arguments;          /* The addresses are in the op's order, not cuBLAS's. */
    cublasLtMatmulAlgo_t algorithm; /* This is the vendor's choice, if the op has one. */
    LtConfig config;                /* These are the attributes of `algorithm`. */
    const LtConfig *planned;        /* The plan file names this kernel, or it is NULL. */
    bool predicts_anew; /* The next such call may get another answer from the heuristic. */
    /* This becomes an error if a plan fails when it is too late to forward the call. */
    cublasStatus_t status;
    /* This runs the caller's own call. It cannot compute a part of the output. */
    VendorCall vendor;
} MatmulCall;

/* This backend's `call` is a MatmulCall. */
extern const Backend matmul_backend;

/* Takes the place of dispatch_call for a matmul, and picks the backend that its plan needs. */
bool matmul_dispatch(Op *op, MatmulCall *call);

/* Runs a correction in the nodes that the caller's own call leaves in a capture. */
Decline matmul_overlay(MatmulCall *call, const Op *op, const Plan *plan);

Checked matmul_check(const Substitute *substitute);

/* Sets the vendor's choice for a call that names no algorithm, by asking what the heuristic would
 * pick. */
void matmul_predict(MatmulCall *call, int64_t workspace_bytes, bool any_reduction,
                    MatmulOp *matmul);
