/* What the decoders of cuBLAS and cuBLASLt calls share. */
#pragma once

#include "hooks/cublas/entry.h"

/* Wrappers that this thread is inside. cuBLAS itself calls cuBLASLt's public functions. */
extern _Thread_local int cublas_depth;

/* False in a nested call, and when the mode is off. */
bool cublas_is_wanted(void);

/* False for a compute type that no rule covers. */
bool decode_compute(int compute, MatmulOp *matmul);

/* One stored matrix. `transposed`: the operand's first axis is the contiguous one. */
bool decode_matrix(const GemmMatrix *matrix, bool transposed, MatmulRole role, MatmulOp *matmul);

/* Completes an op that has its sizes, operands and compute type, from the call's arguments. */
Decline decode_finish(MatmulCall *call, bool device_scalars, Op *op);

/* Dispatches the op, or counts a call that did not become one. True if it was substituted. */
bool decode_dispatch(CublasEntry *entry, Decline decline, MatmulCall *call, Op *op);
