/* A step is what one elementwise launch of a vendor's computes, with its addresses and scalars. A
 * window joins steps into chains, and a step that stays alone becomes a map. */
#pragma once

#include "rules/op/function.h"
#include "rules/tensor/layout.h"

#include <stddef.h>

enum {
    STEP_MAX_OPERANDS = 1 + FUNCTION_MAX_INPUTS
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

/* Operand 0 is the output, and the function's inputs follow in order. What belongs to no operand
 * is 0, but axes beyond the rank are not set. Each operand spans less than 2^31 elements. */
typedef struct {
    Formula formula;
    uint8_t operands;
    uint8_t variant;                 /* Probation tries each variant of a kernel apart. */
    uint8_t type[STEP_MAX_OPERANDS]; /* These are the DTypes in memory. */
    char *base[STEP_MAX_OPERANDS];
    int32_t elements;
    int32_t rank;                   /* It is at least 1. A contiguous launch has one axis. */
    StepAxis axis[LAYOUT_MAX_RANK]; /* The outermost axis comes first. */
} Step;

/* Counts the bytes at the front of the step that are in use, which are all that a copy needs. */
static inline size_t step_bytes(const Step *step) {
    return offsetof(Step, axis) + (size_t)step->rank * sizeof(StepAxis);
}

/* Returns true if all its types can be held as floats, as a chain needs. */
bool step_can_chain(const Step *step);

/* Makes a copy or a `where` that converts nothing move the same bits as elements of another type.
 * Returns false, with the step unchanged, for any other step or if the elements would not fit. */
bool step_retype(Step *step, DType type);

/* The view's offset is the operand's address. */
void step_view(const Step *step, int operand, Layout *view);
