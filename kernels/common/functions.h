/* These are the functions that Shunt's kernels apply to elements. Each gives the bits of the
 * vendor's kernel that it stands for. The host and the kernels share this list, and
 * kernels/common/functions.cuh has the arithmetic. */
#pragma once

#include "kernels/common/dtype.h"

enum {
    FUNCTION_MAX_INPUTS = 3,
    FUNCTION_MAX_OPERANDS = 1 + FUNCTION_MAX_INPUTS,
    ROW_FUNCTION_MAX_INPUTS = 5,
    FUNCTION_MAX_SCALARS = 2
};

typedef enum {
    RESULT_ROUNDED, /* The result is computed in float, and then rounded to the compute type. */
    RESULT_PICKED,  /* The result already has the compute type, and a NaN keeps its bits. */
    RESULT_BOOL
} FunctionResult;

/* Where functions share a name, this says which argument is a number instead of a tensor. */
typedef enum {
    SCALAR_SIDE_NONE,
    SCALAR_SIDE_LEFT,
    SCALAR_SIDE_RIGHT,
    SCALAR_SIDE_COUNT
} ScalarSide;

/* A row gives a function's id, its name and ScalarSide in an op's line, its numbers of inputs and
 * of scalars, and its FunctionResult. The comments call the inputs a, b and c, and the scalars s
 * and t. These functions take a few instructions an element. */
#define SHORT_FUNCTIONS(X)                                                                         \
    X(COPY, "copy", NONE, 1, 0, PICKED)                                                            \
    X(CAST, "cast", NONE, 1, 0, PICKED) /* Converts a from any other type. */                      \
    X(FILL, "fill", NONE, 0, 1, PICKED)                                                            \
    X(NEGATE, "neg", NONE, 1, 0, ROUNDED)                                                          \
    X(ABS, "abs", NONE, 1, 0, ROUNDED)                                                             \
    X(ADD, "add", NONE, 2, 1, ROUNDED)         /* a + s * b */                                     \
    X(ADD_SCALAR, "add", RIGHT, 1, 2, ROUNDED) /* a + t * s */                                     \
    X(SCALAR_ADD, "add", LEFT, 1, 2, ROUNDED)  /* s + t * a */                                     \
    X(MULTIPLY, "mul", NONE, 2, 0, ROUNDED)                                                        \
    X(MULTIPLY_SCALAR, "mul", RIGHT, 1, 1, ROUNDED)                                                \
    X(SCALAR_MULTIPLY, "mul", LEFT, 1, 1, ROUNDED)                                                 \
    X(SQUARE, "square", NONE, 1, 0, ROUNDED)                                                       \
    X(CUBE, "cube", NONE, 1, 0, ROUNDED)                                                           \
    X(MULTIPLY_ADD, "fma", NONE, 3, 0, ROUNDED)          /* a + b * c, rounded once */             \
    X(SCALE_SHIFT, "scale_shift", NONE, 3, 0, ROUNDED)   /* a * b + c, rounded once */             \
    X(ADDCMUL, "addcmul", NONE, 3, 1, ROUNDED)           /* a + s * (b * c) */                     \
    X(LERP, "lerp", NONE, 3, 0, ROUNDED)                 /* from a to b by c */                    \
    X(LERP_SCALAR, "lerp", RIGHT, 2, 1, ROUNDED)         /* from a to b by s */                    \
    X(MASKED_SCALE, "masked_scale", NONE, 2, 1, ROUNDED) /* b * a * s, where b is a mask */        \
    X(TANH_BACKWARD, "tanh_backward", NONE, 2, 0, ROUNDED)                                         \
    X(SIGMOID_BACKWARD, "sigmoid_backward", NONE, 2, 0, ROUNDED)                                   \
    X(WHERE, "where", NONE, 3, 0, PICKED)                 /* a ? b : c */                          \
    X(MASKED_FILL, "masked_fill", NONE, 2, 1, PICKED)     /* b ? s : a */                          \
    X(THRESHOLD, "threshold", NONE, 2, 2, PICKED)         /* a <= s ? t : b */                     \
    X(CLAMP, "clamp", NONE, 1, 2, PICKED)                 /* from s to t */                        \
    X(CLAMP_COMPARE, "clamp_compare", NONE, 1, 2, PICKED) /* The same, but -0 is not below 0. */   \
    X(EQUAL, "eq", NONE, 2, 0, BOOL)                                                               \
    X(NOT_EQUAL, "ne", NONE, 2, 0, BOOL)                                                           \
    X(LESS, "lt", NONE, 2, 0, BOOL)                                                                \
    X(LESS_EQUAL, "le", NONE, 2, 0, BOOL)                                                          \
    X(GREATER, "gt", NONE, 2, 0, BOOL)                                                             \
    X(GREATER_EQUAL, "ge", NONE, 2, 0, BOOL)                                                       \
    X(EQUAL_SCALAR, "eq", RIGHT, 1, 1, BOOL)                                                       \
    X(NOT_EQUAL_SCALAR, "ne", RIGHT, 1, 1, BOOL)                                                   \
    X(LESS_SCALAR, "lt", RIGHT, 1, 1, BOOL)                                                        \
    X(LESS_EQUAL_SCALAR, "le", RIGHT, 1, 1, BOOL)                                                  \
    X(GREATER_SCALAR, "gt", RIGHT, 1, 1, BOOL)                                                     \
    X(GREATER_EQUAL_SCALAR, "ge", RIGHT, 1, 1, BOOL)                                               \
    X(AND, "and", NONE, 2, 0, BOOL)                                                                \
    X(OR, "or", NONE, 2, 0, BOOL)

/* These take tens of instructions, and training spends time in them. */
#define LONG_FUNCTIONS(X)                                                                          \
    X(DIVIDE, "div", NONE, 2, 0, ROUNDED)                                                          \
    X(DIVIDE_SCALAR, "div", RIGHT, 1, 1, ROUNDED)                                                  \
    X(ADDCDIV, "addcdiv", NONE, 3, 1, ROUNDED) /* a + s * (b / c) */                               \
    X(SQRT, "sqrt", NONE, 1, 0, ROUNDED)                                                           \
    X(RSQRT, "rsqrt", NONE, 1, 0, ROUNDED)                                                         \
    X(EXP, "exp", NONE, 1, 0, ROUNDED)                                                             \
    X(TANH, "tanh", NONE, 1, 0, ROUNDED)                                                           \
    X(SIGMOID, "sigmoid", NONE, 1, 0, ROUNDED)                                                     \
    X(SILU, "silu", NONE, 1, 0, ROUNDED)                                                           \
    X(SILU_BACKWARD, "silu_backward", NONE, 2, 0, ROUNDED)                                         \
    X(GELU, "gelu", NONE, 1, 0, ROUNDED)                                                           \
    X(GELU_BACKWARD, "gelu_backward", NONE, 2, 0, ROUNDED)                                         \
    X(GELU_CU132, "gelu_cu132", NONE, 1, 0, ROUNDED) /* CUDA 13.2 has a new erf. */                \
    X(GELU_CU132_BACKWARD, "gelu_cu132_backward", NONE, 2, 0, ROUNDED)                             \
    X(GELU_TANH, "gelu_tanh", NONE, 1, 0, ROUNDED)                                                 \
    X(GELU_TANH_BACKWARD, "gelu_tanh_backward", NONE, 2, 0, ROUNDED)

/* These are too rare to earn a copy of their code in every place that applies a function. */
#define RARE_FUNCTIONS(X)                                                                          \
    X(SCALAR_DIVIDE, "div", LEFT, 1, 1, ROUNDED)                                                   \
    X(RECIPROCAL, "reciprocal", NONE, 1, 0, ROUNDED)                                               \
    X(INVERSE_SQUARE, "inverse_square", NONE, 1, 0, ROUNDED)                                       \
    X(POWER_SCALAR, "pow", RIGHT, 1, 1, ROUNDED)                                                   \
    X(LOG, "log", NONE, 1, 0, ROUNDED)                                                             \
    X(LOG1P, "log1p", NONE, 1, 0, ROUNDED)                                                         \
    X(ERF, "erf", NONE, 1, 0, ROUNDED)                                                             \
    X(ERF_CU132, "erf_cu132", NONE, 1, 0, ROUNDED)                                                 \
    X(SIN, "sin", NONE, 1, 0, ROUNDED)                                                             \
    X(COS, "cos", NONE, 1, 0, ROUNDED)                                                             \
    X(SIGN, "sign", NONE, 1, 0, ROUNDED)                                                           \
    X(MAXIMUM, "maximum", NONE, 2, 0, PICKED)                                                      \
    X(MINIMUM, "minimum", NONE, 2, 0, PICKED)                                                      \
    X(LARGER, "larger", NONE, 2, 0, ROUNDED) /* These four choose by comparing. */                 \
    X(LARGER_SCALAR, "larger", RIGHT, 1, 1, ROUNDED)                                               \
    X(SMALLER, "smaller", NONE, 2, 0, ROUNDED)                                                     \
    X(SMALLER_SCALAR, "smaller", RIGHT, 1, 1, ROUNDED)                                             \
    X(LEAKY_RELU, "leaky_relu", NONE, 1, 1, ROUNDED)                                               \
    X(LEAKY_RELU_BACKWARD, "leaky_relu_backward", NONE, 2, 1, ROUNDED)                             \
    X(HARDTANH_BACKWARD, "hardtanh_backward", NONE, 2, 2, ROUNDED)                                 \
    X(SOFTPLUS, "softplus", NONE, 1, 2, ROUNDED)                                                   \
    X(SOFTPLUS_BACKWARD, "softplus_backward", NONE, 2, 2, ROUNDED)                                 \
    X(MSE, "mse", NONE, 2, 0, ROUNDED)                   /* (a - b) * (a - b) */                   \
    X(MSE_BACKWARD, "mse_backward", NONE, 3, 1, ROUNDED) /* s * (a - b) * c */

#define FUNCTIONS(X) SHORT_FUNCTIONS(X) LONG_FUNCTIONS(X) RARE_FUNCTIONS(X)

/* These need a whole row of their first input, and always compute in f32. Only chains have them,
 * and kernels/chain/rows.cu has their arithmetic. A norm's further inputs are its weight and bias.
 * A gradient's are the norm's input, rstd, mean and weight, as far as it has them. */
#define ROW_FUNCTIONS(X)                                                                           \
    X(SUM, "sum", NONE, 1, 0, ROUNDED)                                                             \
    X(MEAN, "mean", NONE, 1, 1, ROUNDED) /* the sum times s */                                     \
    X(SOFTMAX, "softmax", NONE, 1, 0, ROUNDED)                                                     \
    X(LOG_SOFTMAX, "log_softmax", NONE, 1, 0, ROUNDED)                                             \
    X(SOFTMAX_BACKWARD, "softmax_backward", NONE, 2, 0, ROUNDED) /* a - b * sum(a) */              \
    X(LOG_SOFTMAX_BACKWARD, "log_softmax_backward", NONE, 2, 0, ROUNDED)                           \
    X(RMS_NORM, "rms_norm", NONE, 1, 1, ROUNDED)                                                   \
    X(WEIGHTED_RMS_NORM, "rms_norm", NONE, 2, 1, ROUNDED)                                          \
    X(LAYER_NORM, "layer_norm", NONE, 1, 1, ROUNDED)                                               \
    X(WEIGHTED_LAYER_NORM, "layer_norm", NONE, 2, 1, ROUNDED)                                      \
    X(AFFINE_LAYER_NORM, "layer_norm", NONE, 3, 1, ROUNDED)                                        \
    X(NORM_MEAN, "norm_mean", NONE, 0, 0, ROUNDED) /* These follow the norm they are of. */        \
    X(NORM_RSTD, "norm_rstd", NONE, 0, 0, ROUNDED)                                                 \
    X(RMS_NORM_BACKWARD, "rms_norm_backward", NONE, 3, 0, ROUNDED)                                 \
    X(WEIGHTED_RMS_NORM_BACKWARD, "rms_norm_backward", NONE, 4, 0, ROUNDED)                        \
    X(LAYER_NORM_BACKWARD, "layer_norm_backward", NONE, 4, 0, ROUNDED)                             \
    X(WEIGHTED_LAYER_NORM_BACKWARD, "layer_norm_backward", NONE, 5, 0, ROUNDED)

/* These are the statistics of a norm whose rows are not aligned groups of four. The vendor finds
 * them in a launch of its own, and in another order. kernels/chain/ragged_norm.cu has them. */
#define RAGGED_FUNCTIONS(X)                                                                        \
    X(RAGGED_MEAN, "ragged_mean", NONE, 1, 0, ROUNDED)                                             \
    X(RAGGED_RSTD, "ragged_rstd", NONE, 1, 1, ROUNDED)                                             \
    X(RAGGED_RMS_RSTD, "ragged_rms_rstd", NONE, 1, 1, ROUNDED)

/* These are the gradients of a norm's weight and bias, which have one element for each column.
 * They take the same leading inputs as the norm's backward function. kernels/norm/gradients.cu has
 * them. */
#define PARAMETER_FUNCTIONS(X)                                                                     \
    X(RMS_WEIGHT_GRADIENT, "norm_weight_gradient", NONE, 3, 0, ROUNDED)                            \
    X(LAYER_WEIGHT_GRADIENT, "norm_weight_gradient", NONE, 4, 0, ROUNDED)                          \
    X(BIAS_GRADIENT, "norm_bias_gradient", NONE, 1, 0, ROUNDED)

/* These sum over an axis that is not contiguous, and nothing in their chain reads the result.
 * kernels/chain/columns.cu has them. */
#define COLUMN_FUNCTIONS(X)                                                                        \
    X(COLUMN_SUM, "column_sum", NONE, 1, 0, ROUNDED)                                               \
    X(COLUMN_MEAN, "column_mean", NONE, 1, 1, ROUNDED)

/* These need no rows, but only kernels/chain/rows.cu has them. KEEP is dropout's mask, which is
 * true with probability s. Its input is no memory: the address of an element only tells which of
 * the random numbers it gets. ROLL reads its input from memory, further along an axis. */
#define FURTHER_FUNCTIONS(X)                                                                       \
    X(KEEP, "keep", NONE, 1, 1, BOOL)                                                              \
    X(ROLL, "roll", NONE, 1, 0, PICKED)                                                            \
    X(NORMALISE, "normalise", NONE, 5, 0, ROUNDED)           /* (a - b) * c * d + e */             \
    X(RESCALE, "rescale", NONE, 3, 0, ROUNDED)               /* a * b * c */                       \
    X(GROUP_GRADIENT, "group_gradient", NONE, 5, 1, ROUNDED) /* a * c + b * d + s * e */

#define STEP_FUNCTIONS(X)                                                                          \
    FUNCTIONS(X)                                                                                   \
    ROW_FUNCTIONS(X)                                                                               \
    RAGGED_FUNCTIONS(X) PARAMETER_FUNCTIONS(X) COLUMN_FUNCTIONS(X) FURTHER_FUNCTIONS(X)

#define FUNCTION_ID(id, ...) FUNCTION_##id,
typedef enum {
    STEP_FUNCTIONS(FUNCTION_ID) STEP_FUNCTION_COUNT,
    FUNCTION_COUNT = FUNCTION_SUM /* This counts the elementwise functions, which come first. */
} Function;
#undef FUNCTION_ID
