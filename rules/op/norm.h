/* A norm normalises each row of a dense matrix, or computes the gradient of that with respect to
 * the matrix. */
#pragma once

#include "kernels/norm/norm.h"
#include "rules/op/step.h"

typedef enum {
    NORM_LAYER,
    NORM_RMS,
    NORM_LOG_SOFTMAX,
    NORM_SOFTMAX,
    NORM_FUNCTION_COUNT
} NormFunction;

typedef struct {
    int64_t rows, columns;
    /* If `inner` is set, a softmax runs along the middle axis of `rows` by `columns` by `inner`. In
     * a part of such a tensor, that axis steps by a pitch of more than `inner` elements. */
    int64_t inner, pitch, result_pitch;
    int64_t scratch_bytes; /* Such a softmax may take this much. */
    uint8_t function;      /* This is a NormFunction. */
    uint8_t backward;
    uint8_t type;
    uint8_t misalignment; /* The operands' addresses modulo 16 are ORed together here. */
    uint8_t overlaps;     /* The result shares bytes with an input. */
} NormOp;

static inline bool norm_is_softmax(const NormOp *norm) {
    return norm->function == NORM_LOG_SOFTMAX || norm->function == NORM_SOFTMAX;
}

/* Set `inner` and its pitches first, if at all. A call with a gradient is a backward pass. Returns
 * false for a size that no matrix has. */
bool norm_set(NormOp *norm, NormFunction function, DType type, int64_t rows, int64_t columns,
              const NormArguments *arguments);

/* Describes a layer or RMS norm, or its gradient, as steps. Returns false if none can. */
bool norm_as_steps(const NormOp *norm, const NormArguments *arguments, Steps *steps);

/* These say how Shunt's kernels hold a row: the vectors of each of the vendor's lanes, and the
 * threads that share the row. */
uint32_t norm_lane_vectors(int64_t columns);
uint32_t norm_row_threads(int64_t columns);

/* Returns true if one kernel can compute all the gradients of such a norm. The order is that of the
 * weight's and bias's. */
bool norm_gradients_share_pass(DType type, int64_t columns, ReduceOrder order);
