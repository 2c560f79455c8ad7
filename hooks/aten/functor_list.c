/* The first row that fits a functor holds. Each row was checked against the device code of every
 * supported release, since only that code settles what a functor computes. */
#include "hooks/aten/functor_list.h"

#include <math.h>

enum {
    FLOATS = 1 << DTYPE_F32 | 1 << DTYPE_F16 | 1 << DTYPE_BF16,
    BOOLS = 1 << DTYPE_BOOL,
    HELD = FLOATS | BOOLS,
    ANY = (1 << DTYPE_COUNT) - 1
};

#define EMPTY MEMBER_EMPTY
#define FLOAT_S MEMBER_FLOAT_S
#define FLOAT_T MEMBER_FLOAT_T
#define OWN_S MEMBER_OWN_S
#define OWN_T MEMBER_OWN_T
#define MODE MEMBER_MODE
#define HOST MEMBER_HOST

/* Of these functions, only erf differs between the math libraries of CUDA 12.4 to 13.5. */
#define CUDA_MATH .newest_cuda = NEWEST_CUDA_MATH
#define OLDER_ERF .oldest_cuda = TORCH_VERSION(12, 0), .newest_cuda = TORCH_VERSION(13, 1)
#define NEWER_ERF .oldest_cuda = TORCH_VERSION(13, 2), CUDA_MATH

/* clang-format off */
const FunctorRow functor_rows[] = {
    /* Copies, casts and fills */
    {"direct_copy_kernel_cuda", FUNCTION_COPY, ANY},
    {"float8_copy_kernel_cuda", FUNCTION_COPY, 1 << DTYPE_FP8, .number = FUNCTOR_ANY_NUMBER},
    {"bfloat16_copy_kernel_cuda", FUNCTION_COPY, FLOATS, .result = "N3c108BFloat16E"},
    {"float16_copy_kernel_cuda", FUNCTION_COPY, FLOATS, .result = "N3c104HalfE"},
    {"converting_copy_kernel_cuda", FUNCTION_COPY, HELD, .result = ""},
    {"FillFunctor", FUNCTION_FILL, HELD, {OWN_S}},

    /* Arithmetic */
    {"CUDAFunctor_add", FUNCTION_ADD, FLOATS, {FLOAT_S}},
    {"CUDAFunctorOnSelf_add", FUNCTION_ADD_SCALAR, FLOATS, {FLOAT_S, FLOAT_T}},
    {"CUDAFunctorOnOther_add", FUNCTION_SCALAR_ADD, FLOATS, {FLOAT_S, FLOAT_T}},
    {"MulFunctor", FUNCTION_MULTIPLY, FLOATS, .wrapper = WRAPPER_BOTH},
    {"MulFunctor", FUNCTION_SCALAR_MULTIPLY, FLOATS, {EMPTY, FLOAT_S}, WRAPPER_LEFT},
    {"MulFunctor", FUNCTION_MULTIPLY_SCALAR, FLOATS, {EMPTY, FLOAT_S}, WRAPPER_RIGHT},
    {"DivFunctor", FUNCTION_DIVIDE, FLOATS, .wrapper = WRAPPER_BOTH},
    {"DivFunctor", FUNCTION_SCALAR_DIVIDE, FLOATS, {EMPTY, OWN_S}, WRAPPER_LEFT},
    {"neg_kernel_cuda", FUNCTION_NEGATE, FLOATS},
    {"AbsFunctor", FUNCTION_ABS, FLOATS},
    {"sign_kernel_cuda", FUNCTION_SIGN, FLOATS},
    {"reciprocal_kernel_cuda", FUNCTION_RECIPROCAL, FLOATS},
    {"addcmul_cuda_kernel", FUNCTION_ADDCMUL, FLOATS, {FLOAT_S, HOST}, .choice = CHOICE_FUSE_ONE,
     .since = TORCH_VERSION(2, 11)},
    {"addcmul_cuda_kernel", FUNCTION_ADDCMUL, FLOATS, {FLOAT_S, HOST}},
    {"GroupNormKernelImplInternal", FUNCTION_SCALE_SHIFT, FLOATS, .number = 1,
     .until = TORCH_VERSION(2, 14), .has_float_factors = true},
    {"GroupNormKernelImplInternal", FUNCTION_SCALE_SHIFT, 1 << DTYPE_F16 | 1 << DTYPE_BF16,
     .until = TORCH_VERSION(2, 12), .has_float_factors = true},
    {"addcdiv_cuda_kernel", FUNCTION_ADDCDIV, FLOATS, {FLOAT_S, HOST}},
    {"lerp_tensor_kernel", FUNCTION_LERP, FLOATS},
    {"lerp_scalar_kernel", FUNCTION_LERP_SCALAR, FLOATS, {FLOAT_S, HOST}},

    /* Powers, and other functions of the C library */
    {"pow_tensor_scalar_kernel_impl", FUNCTION_SQUARE, FLOATS, {HOST}},
    {"pow_tensor_scalar_kernel_impl", FUNCTION_CUBE, FLOATS, {HOST}, .number = 1},
    {"pow_tensor_scalar_kernel_impl", FUNCTION_INVERSE_SQUARE, FLOATS, {HOST}, .number = 2},
    {"pow_tensor_scalar_kernel_impl", FUNCTION_POWER_SCALAR, FLOATS, {OWN_S, HOST}, .number = 3,
     CUDA_MATH},
    {"sqrt_kernel_cuda", FUNCTION_SQRT, FLOATS},
    {"rsqrt_kernel_cuda", FUNCTION_RSQRT, FLOATS, CUDA_MATH},
    {"exp_kernel_cuda", FUNCTION_EXP, FLOATS, CUDA_MATH},
    {"log_kernel_cuda", FUNCTION_LOG, FLOATS, CUDA_MATH},
    {"log1p_kernel_cuda", FUNCTION_LOG1P, FLOATS, CUDA_MATH},
    {"erf_kernel_cuda", FUNCTION_ERF, FLOATS, OLDER_ERF},
    {"erf_kernel_cuda", FUNCTION_ERF_CU132, FLOATS, NEWER_ERF},
    {"sin_kernel_cuda", FUNCTION_SIN, FLOATS, CUDA_MATH},
    {"cos_kernel_cuda", FUNCTION_COS, FLOATS, CUDA_MATH},

    /* Activations and losses, with their gradients. ReLU is a clamp, and its gradient a threshold.
     */
    {"tanh_kernel_cuda", FUNCTION_TANH, FLOATS, CUDA_MATH},
    {"tanh_backward_kernel_cuda", FUNCTION_TANH_BACKWARD, FLOATS},
    {"sigmoid_kernel_cuda", FUNCTION_SIGMOID, FLOATS, CUDA_MATH},
    {"sigmoid_backward_kernel_cuda", FUNCTION_SIGMOID_BACKWARD, FLOATS},
    {"silu_kernel", FUNCTION_SILU, FLOATS, CUDA_MATH},
    {"silu_backward_kernel", FUNCTION_SILU_BACKWARD, FLOATS, CUDA_MATH},
    {"GeluCUDAKernelImpl", FUNCTION_GELU_TANH, FLOATS, .branch = 1, CUDA_MATH},
    {"GeluCUDAKernelImpl", FUNCTION_GELU, FLOATS, .branch = 2, OLDER_ERF},
    {"GeluCUDAKernelImpl", FUNCTION_GELU_CU132, FLOATS, .branch = 2, NEWER_ERF},
    {"GeluBackwardCUDAKernelImpl", FUNCTION_GELU_TANH_BACKWARD, FLOATS, .branch = 1, CUDA_MATH},
    {"GeluBackwardCUDAKernelImpl", FUNCTION_GELU_BACKWARD, FLOATS, .branch = 2, OLDER_ERF},
    {"GeluBackwardCUDAKernelImpl", FUNCTION_GELU_CU132_BACKWARD, FLOATS, .branch = 2, NEWER_ERF},
    {"launch_clamp_scalar", FUNCTION_CLAMP_COMPARE, FLOATS, {MODE, FLOAT_S, FLOAT_T, HOST},
     .choice = CHOICE_LIMITS, .since = TORCH_VERSION(2, 14)},
    {"launch_clamp_scalar", FUNCTION_CLAMP, FLOATS, {MODE, FLOAT_S, FLOAT_T, HOST},
     .choice = CHOICE_LIMITS},
    {"threshold_kernel_impl", FUNCTION_THRESHOLD, FLOATS, {OWN_S, OWN_T, HOST}, WRAPPER_BOTH},
    {"hardtanh_backward_kernel", FUNCTION_HARDTANH_BACKWARD, FLOATS, {FLOAT_S, FLOAT_T, HOST}},
    {"leaky_relu_kernel", FUNCTION_LEAKY_RELU, FLOATS, {FLOAT_S, HOST}},
    {"leaky_relu_backward_kernel", FUNCTION_LEAKY_RELU_BACKWARD, FLOATS, {FLOAT_S, HOST}},
    {"softplus_kernel", FUNCTION_SOFTPLUS, FLOATS, {FLOAT_S, FLOAT_T, HOST}, CUDA_MATH},
    {"softplus_backward_kernel", FUNCTION_SOFTPLUS_BACKWARD, FLOATS, {FLOAT_S, FLOAT_T, HOST},
     CUDA_MATH},
    {"mse_kernel_cuda", FUNCTION_MSE, FLOATS},
    {"mse_backward_cuda_kernel", FUNCTION_MSE_BACKWARD, FLOATS, {OWN_S, HOST}},

    /* Selections. The masked scale is dropout's gradient. */
    {"where_kernel_impl", FUNCTION_WHERE, ANY, {HOST}},
    {"masked_fill_kernel", FUNCTION_MASKED_FILL, HELD, {OWN_S, HOST}},
    {"masked_scale_kernel", FUNCTION_MASKED_SCALE, FLOATS, {FLOAT_S, HOST}},
    {"maximum_kernel_cuda", FUNCTION_MAXIMUM, FLOATS, .wrapper = WRAPPER_BOTH},
    {"minimum_kernel_cuda", FUNCTION_MINIMUM, FLOATS, .wrapper = WRAPPER_BOTH},

    /* Comparisons */
    {"CompareEqFunctor", FUNCTION_EQUAL, HELD, {MODE}, WRAPPER_BOTH, CHOICE_EQUALITY},
    {"CompareEqFunctor", FUNCTION_EQUAL_SCALAR, HELD, {MODE, OWN_S}, WRAPPER_LEFT, CHOICE_EQUALITY},
    {"CompareFunctor", FUNCTION_LESS, HELD, {MODE}, .choice = CHOICE_ORDER},
    {"compare_scalar_kernel", FUNCTION_LESS_SCALAR, HELD, {MODE, OWN_S, HOST},
     .choice = CHOICE_ORDER},
    {"isposinf_kernel_impl", FUNCTION_EQUAL_SCALAR, FLOATS, .scalar = {INFINITY}},
    {"isneginf_kernel_impl", FUNCTION_EQUAL_SCALAR, FLOATS, .scalar = {-INFINITY}},

    /* Logic. A negation asks whether its input equals 0. */
    {"logical_not_kernel_cuda", FUNCTION_EQUAL_SCALAR, HELD},
    {"bitwise_not_kernel_cuda", FUNCTION_EQUAL_SCALAR, BOOLS},
    {"logical_and_kernel_cuda", FUNCTION_AND, HELD, .wrapper = WRAPPER_BOTH},
    {"BitwiseAndFunctor", FUNCTION_AND, BOOLS, .wrapper = WRAPPER_BOTH},
    {"MulFunctor", FUNCTION_AND, BOOLS, .wrapper = WRAPPER_BOTH},
    {"logical_or_kernel_cuda", FUNCTION_OR, HELD, .wrapper = WRAPPER_BOTH},
    {"BitwiseOrFunctor", FUNCTION_OR, BOOLS, .wrapper = WRAPPER_BOTH},
    {"logical_xor_kernel_cuda", FUNCTION_NOT_EQUAL, BOOLS, .wrapper = WRAPPER_BOTH},
    {"BitwiseXorFunctor", FUNCTION_NOT_EQUAL, BOOLS, .wrapper = WRAPPER_BOTH},
};
/* clang-format on */

const int functor_row_count = COUNT_OF(functor_rows);
