/* Says what the host needs to know about the functions in kernels/common/functions.h. */
#pragma once

#include "kernels/common/functions.h"
#include "rules/tensor/dtype.h"

#include <stdint.h>

/* An input of this type only numbers the elements, from the low 32 bits of its address on. */
#define DTYPE_POSITION DTYPE_U8

typedef struct {
    const char *name;
    uint8_t side; /* This is a ScalarSide. */
    uint8_t inputs, scalars;
    uint8_t result; /* This is a FunctionResult. */
} FunctionInfo;

extern const FunctionInfo function_info[STEP_FUNCTION_COUNT];

/* A row is all the elements along the axis that is summed over, even if it is a column in memory.
 */
static inline bool function_takes_rows(Function function) {
    return function >= FUNCTION_COUNT && function < FUNCTION_KEEP;
}

static inline bool function_is_ragged(Function function) {
    return function >= FUNCTION_RAGGED_MEAN && function <= FUNCTION_RAGGED_RMS_RSTD;
}

static inline bool function_is_parameter_gradient(Function function) {
    return function >= FUNCTION_RMS_WEIGHT_GRADIENT && function <= FUNCTION_BIAS_GRADIENT;
}

static inline bool function_is_norm_backward(Function function) {
    return function >= FUNCTION_RMS_NORM_BACKWARD &&
           function <= FUNCTION_WEIGHTED_LAYER_NORM_BACKWARD;
}

static inline bool function_is_column_sum(Function function) {
    return function == FUNCTION_COLUMN_SUM || function == FUNCTION_COLUMN_MEAN;
}

static inline bool function_normalises(Function function) {
    return function >= FUNCTION_NORMALISE && function <= FUNCTION_GROUP_GRADIENT;
}

static inline bool function_is_sum(Function function) {
    return function == FUNCTION_SUM || function == FUNCTION_MEAN;
}

/* Alone, these have kernels for short rows. */
static inline bool function_has_short_rows(Function function) {
    return function >= FUNCTION_SUM && function <= FUNCTION_LOG_SOFTMAX_BACKWARD;
}

/* A chain only stores a norm's statistics. No instruction can read them. */
static inline bool function_is_statistic(Function function) {
    return function == FUNCTION_NORM_MEAN || function == FUNCTION_NORM_RSTD;
}

/* No instruction of the same chain can read these functions' results. */
static inline bool function_is_only_stored(Function function) {
    return function_is_statistic(function) || function_is_column_sum(function) ||
           function_is_parameter_gradient(function);
}

/* Functions compute with these types, whose values a float holds exactly. Other types are only
 * copied, or picked by `where`. */
static inline bool function_computes_with(DType type) {
    return dtype_is_arithmetic(type) || type == DTYPE_BOOL;
}

/* Returns the float that holds the element at this address, as kernels/common/held.cuh does. */
float function_hold(const void *element, DType type);

/* Returns the type in which the function takes an input, counting from 0: bool for a mask, and
 * otherwise the compute type. An operand of another type is converted to it. */
static inline DType function_input_type(Function function, DType compute, int input) {
    if (function == FUNCTION_KEEP)
        return DTYPE_POSITION;
    bool has_mask_second = function == FUNCTION_MASKED_FILL || function == FUNCTION_MASKED_SCALE;
    bool is_mask = function == FUNCTION_WHERE ? input == 0 : has_mask_second && input == 1;
    return is_mask ? DTYPE_BOOL : compute;
}

/* Returns the type of the function's result. An output of another type is converted from it. */
static inline DType function_result_type(Function function, DType compute) {
    return function_info[function].result == RESULT_BOOL ? DTYPE_BOOL : compute;
}

/* Returns true if a conversion can change the float that holds a value, and so takes a
 * FUNCTION_CAST whose compute type is `to`. From f16 to f32 only a NaN's bits change. */
static inline bool function_cast_is_needed(DType from, DType to) {
    return from != to && from != DTYPE_BOOL && !(from == DTYPE_BF16 && to == DTYPE_F32);
}

/* Does the same for an input of this function. It spares the cast from f16 to f32 if no NaN's bits
 * can reach the result. */
bool function_input_needs_cast(Function function, DType from, DType to);
