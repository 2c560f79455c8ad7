/* A step computes one output of a vendor's launch, and has its addresses and scalars. An
 * elementwise launch is one step. A window joins steps into chains. */
#pragma once

#include "kernels/chain/arguments.h"
#include "kernels/reduce/reduce.h"
#include "rules/op/function.h"
#include "rules/tensor/layout.h"

#include <stddef.h>

enum {
    STEP_MAX_OPERANDS = 1 + ROW_FUNCTION_MAX_INPUTS,
    LAUNCH_MAX_STEPS = 4,
    STEP_MAX_COLUMNS = 12288 /* One block holds a row. */
};

/* This says what is computed, whatever the operands. Each input is first converted to
 * function_input_type, and the result is converted from function_result_type to the output's. */
typedef struct {
    uint8_t function; /* This is a Function. */
    uint8_t compute;  /* This is a DType. */
    /* These are the function's s and t, or else 0. One that can become the result is a held value
     * of the compute type, whose bits matter if it is a NaN. */
    float scalar[FUNCTION_MAX_SCALARS];
} Formula;

typedef struct {
    uint32_t size;
    uint32_t stride[STEP_MAX_OPERANDS]; /* Strides are in elements, and 0 for a broadcast. */
} StepAxis;

/* Run alone, the vendor's sum over columns also writes to these ranges of its own. */
typedef struct {
    ReduceOrder order;
    struct {
        uintptr_t begin, end;
    } workspace[2];
} StepColumns;

/* Operand 0 is the output, and the function's inputs follow in order. What belongs to no operand
 * is 0, but axes beyond the rank are not set. Each operand spans less than 2^31 elements. */
typedef struct {
    Formula formula;
    uint8_t operands;
    uint8_t variant;                 /* Probation tries each variant of a kernel apart. */
    uint8_t type[STEP_MAX_OPERANDS]; /* These are the DTypes in memory. */
    /* This counts from 1, and is 0 in a step without rows. A result that is the same throughout a
     * row has a stride of 0 along this axis. */
    uint8_t row_axis;
    char *base[STEP_MAX_OPERANDS];
    union {
        RowOrder order; /* The function says which of these is in use. */
        StepColumns columns;
        ChainDraw draw;
        ChainRoll roll;
    };
    int32_t elements;
    int32_t rank;                   /* It is at least 1. A contiguous launch has one axis. */
    StepAxis axis[LAYOUT_MAX_RANK]; /* The outermost axis comes first. */
} Step;

/* These are one launch's steps, which have the same axes. */
typedef struct {
    int count;
    Step step[LAUNCH_MAX_STEPS];
} Steps;

/* A bystander is a launch that joins no chain, but can touch only the blocks of memory that hold
 * these addresses. Steps that leave those blocks alone may pass it. Any address may be null. */
typedef struct {
    const void *read[STEP_MAX_OPERANDS - 2], *written[LAUNCH_MAX_STEPS];
    int64_t least_bytes; /* If this is set, so many bytes from each address must be in its block. */
} Bystander;

/* Adds a step over a matrix, with no operands yet. Its function computes in f32. */
Step *steps_add(Steps *steps, Function function, int32_t rows, int32_t columns);

/* The output comes first. */
void step_add_operand(Step *step, const void *base, DType type, uint32_t row_stride,
                      uint32_t column_stride);

static inline uint32_t step_stride_in_row(const Step *step, int operand) {
    return step->row_axis ? step->axis[step->row_axis - 1].stride[operand] : 1;
}

static inline bool step_is_position(const Step *step, int operand) {
    return step->formula.function == FUNCTION_KEEP && operand == 1;
}

/* Each element of a rolled operand comes from another place than its strides say. */
static inline bool step_is_rolled(const Step *step, int operand) {
    return step->formula.function == FUNCTION_ROLL && operand == 1;
}

/* Counts the bytes at the front of the step that are in use, which are all that a copy needs. */
static inline size_t step_bytes(const Step *step) {
    return offsetof(Step, axis) + (size_t)step->rank * sizeof(StepAxis);
}

/* Returns true if all its types can be held as floats, and its rows by a block, as a chain needs.
 */
bool step_can_chain(const Step *step);

/* Makes a copy or a `where` that converts nothing move the same bits as elements of another type.
 * Returns false, with the step unchanged, for any other step or if the elements would not fit. */
bool step_retype(Step *step, DType type);

/* The view's offset is the operand's address. A row's or a column's one result is in it once. */
void step_view(const Step *step, int operand, Layout *view);
