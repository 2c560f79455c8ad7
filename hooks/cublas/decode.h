/* The decoders of cuBLAS calls and of cuBLASLt calls share these steps. */
#pragma once

#include "hooks/cublas/repeats.h"

/* This counts the wrappers that the thread is inside, because cuBLAS itself calls cuBLASLt's public
 * functions. */
extern _Thread_local int cublas_depth;

/* Returns false for a call that cuBLAS makes to itself, and when the mode is off. */
bool cublas_is_wanted(void);

/* Returns false for a compute type that no rule covers. */
bool decode_compute(int compute, MatmulOp *matmul);

/* Sets one operand's type and strides. `transposed` means that its first axis is the contiguous
 * one. */
bool decode_matrix(const GemmMatrix *matrix, bool transposed, MatmulRole role, MatmulOp *matmul);

/* Sets a MatmulBeta. A call with an alpha of zero is refused, because it must not read A and B. */
bool decode_scalars(const LtArguments *arguments, MatmulCompute compute, bool on_device,
                    uint8_t *beta);

/* Completes an op that has its sizes, operands and compute type, from the call's arguments. */
Decline decode_finish(MatmulCall *call, bool device_scalars, Op *op);

/* Dispatches the op, or counts a call that did not become one. Returns true if it was substituted.
 */
bool decode_dispatch(CublasEntry *entry, Decline decline, MatmulCall *call, Op *op,
                     const Repeat *repeat);
