/* A norm normalises each row of a dense matrix, or computes the gradient of that with respect to
 * the matrix. */
#pragma once

#include "kernels/norm/norm.h"
#include "rules/op/step.h"

typedef enum {
    NORM_LAYER,
    NORM_RMS,
    NORM_LOG_SOFTMAX,
    NORM_FUNCTION_COUNT
} NormFunction;

typedef struct {
    int64_t rows, columns;
    uint8_t function; /* This is a NormFunction. */
    uint8_t backward;
    uint8_t type;
    uint8_t misalignment; /* The operands' addresses modulo 16 are ORed together here. */
    uint8_t overlaps;     /* The result shares bytes with an input. */
} NormOp;

/* A call with a gradient is a backward pass. Returns false for a size that no matrix has. */
bool norm_set(NormOp *norm, NormFunction function, DType type, int64_t rows, int64_t columns,
              const NormArguments *arguments);

/* Describes a layer or RMS norm, or its gradient, as steps. Returns false if none can. */
bool norm_as_steps(const NormOp *norm, const NormArguments *arguments, Steps *steps);
