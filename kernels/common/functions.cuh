// This is the arithmetic of the functions in functions.h, on a few held elements at a time.
//
// Each function takes the steps of PyTorch's device code in the same order: it fuses a multiply and
// an add only where that code does, and rounds to a 16-bit type between steps where that code does.
// So every operation is an intrinsic, which the compiler never fuses with its neighbours.
// tests/gpu/test_functions.py compares the bits.
#pragma once

#include "kernels/common/functions.h"
#include "kernels/common/held.cuh"

// These are a function's arguments besides its first input, which the result replaces.
template <int Count> struct FunctionArguments {
    uint32_t
        compute; // This is the DType of the inputs, masks apart, and of a result that is no bool.
    const float (&b)[Count];
    const float (&c)[Count];
    float s, t;
};

namespace functions {

DEVICE float add(float x, float y) {
    return __fadd_rn(x, y);
}

DEVICE float mul(float x, float y) {
    return __fmul_rn(x, y);
}

DEVICE float mad(float x, float y, float z) {
    return __fmaf_rn(x, y, z);
}

DEVICE_RARE float divide_any(float x, float y) {
    return __fdiv_rn(x, y);
}

// IEEE division branches on each element's exponents, which makes the divisions wait for each
// other. This function tests once that no step can overflow or underflow. It then takes that
// division's usual path for all elements: it refines a reciprocal and corrects the quotient.
template <int Count, class Dividend, class Divisor>
DEVICE void divide(float (&quotients)[Count], Dividend dividend, Divisor divisor) {
    auto is_moderate = [](float x) { return (fabsf(x) >= 0x1p-60F) & (fabsf(x) <= 0x1p60F); };
    bool safe = true;
#pragma unroll
    for (int i = 0; i < Count; i++)
        safe &= is_moderate(divisor(i)) & (is_moderate(dividend(i)) | (dividend(i) == 0));
    if (!safe)
        return set_each(quotients, [&](int i) { return divide_any(dividend(i), divisor(i)); });
    set_each(quotients, [&](int i) {
        float x = dividend(i);
        float y = divisor(i);
        float rough = rough_reciprocal(y);
        float reciprocal = mad(rough, mad(-y, rough, 1), rough);
        float quotient = mul(x, reciprocal);
        float corrected = mad(reciprocal, mad(-y, quotient, x), quotient);
        return x == 0 ? quotient : corrected; // Correcting a zero would lose its sign.
    });
}

DEVICE_RARE float root_of_any(float x) {
    return __fsqrt_rn(x);
}

// This does for the IEEE square root what `divide` does for division. An optimiser's moments hold
// many zeros, which would each take that root's slow path.
template <int Count> DEVICE void square_root(float (&values)[Count]) {
    bool safe = true;
#pragma unroll
    for (float x : values)
        safe &= ((x >= 0x1p-100F) & (x <= 0x1p100F)) | (x == 0);
    if (!safe)
        return set_each(values, [&](int i) { return root_of_any(values[i]); });
    set_each(values, [&](int i) {
        float x = values[i];
        float rough = rough_rsqrt(x);
        float root = mul(x, rough);
        return x == 0 ? x : mad(mad(-root, root, x), mul(rough, 0.5F), root);
    });
}

// Sets each result to dividend(i) / (1 + exp(-x[i])).
template <int Count, class Dividend>
DEVICE void logistic(float (&results)[Count], const float (&x)[Count], Dividend dividend) {
    float divisors[Count];
    set_each(divisors, [&](int i) { return 1 + expf(-x[i]); });
    divide(results, dividend, [&](int i) { return divisors[i]; });
}

DEVICE float lerp(float from, float to, float weight) {
    float distance = add(to, -from);
    return fabsf(weight) < 0.5F ? mad(weight, distance, from) : mad(-distance, add(1, -weight), to);
}

constexpr float root_of_half = 0.70710678F;
constexpr float root_of_two_over_pi = 0.79788456F;
constexpr float gelu_cubic = 0.044715F;

// The erf of NVIDIA's math library changed in CUDA 13.2, and PyTorch has that of the CUDA which
// built it. So both are here, with NVIDIA's coefficients, whichever CUDA builds Shunt. Near 0,
// erf(x) is x + x * p(x * x). Further out, x + x * q(|x|) is, but for its sign, the log2 of 1 -
// |erf(x)|.
struct ErfFit {
    float far_from;
    float p[7], q[7]; // The highest power comes first.
};

template <bool IsCu132> DEVICE float erf(float x) {
    constexpr ErfFit older = {1.00296F,
                              {8.4834945e-05F, -0.00082130916F, 0.005213489F, -0.026868774F,
                               0.11284005F, -0.37612665F, 0.12837915F},
                              {0.000112198715F, -0.0013275252F, 0.008396535F, -0.040246584F,
                               0.15950431F, 0.9129177F, 0.62906003F}};
    constexpr ErfFit newer = {1.0037584F,
                              {6.74986e-05F, -0.00076476467F, 0.005143017F, -0.026827244F,
                               0.112828694F, -0.37612557F, 0.12837917F},
                              {6.784818e-05F, -0.0009299388F, 0.006954225F, -0.037528004F,
                               0.15668742F, 0.9144432F, 0.6287219F}};
    constexpr ErfFit fit = IsCu132 ? newer : older;
    bool is_far = fabsf(x) >= fit.far_from;
    float at = is_far ? fabsf(x) : mul(x, x);
    float sum = is_far ? fit.q[0] : fit.p[0];
#pragma unroll
    for (int i = 1; i < 7; i++)
        sum = mad(sum, at, is_far ? fit.q[i] : fit.p[i]);
    sum = mad(x, sum, x);
    return is_far ? copysignf(add(1, -rough_exp2(-fabsf(sum))), x) : sum;
}

// Both forms of GELU are x / 2 times a gate, which runs from 0 to 2.
template <bool IsCu132> DEVICE float gelu_gate(float x) {
    return add(erf<IsCu132>(mul(x, root_of_half)), 1);
}

template <bool IsCu132> DEVICE float gelu_slope(float x) {
    float density = mul(expf(mul(mul(x, -0.5F), x)), root_of_two_over_pi / 2);
    return mad(gelu_gate<IsCu132>(x), 0.5F, mul(x, density));
}

DEVICE float gelu_tanh(float x) {
    return tanhf(mul(mad(mul(mul(x, x), x), gelu_cubic, x), root_of_two_over_pi));
}

DEVICE float gelu_tanh_slope(float x) {
    float tanh = gelu_tanh(x);
    float inner_slope = mul(mad(mul(x, x), 3 * gelu_cubic, 1), root_of_two_over_pi);
    return mad(add(tanh, 1), 0.5F, mul(mul(mul(x, 0.5F), mad(-tanh, tanh, 1)), inner_slope));
}

DEVICE float softplus(float x, float beta, float threshold) {
    return mul(x, beta) > threshold ? x : divide_any(log1pf(expf(mul(x, beta))), beta);
}

DEVICE float softplus_backward(float gradient, float x, float beta, float threshold) {
    float power = expf(mul(x, beta));
    return mul(x, beta) > threshold ? gradient : divide_any(mul(gradient, power), add(power, 1));
}

// Computes one element of a function that needs no step over all elements. The result is not yet
// rounded.
template <int F> DEVICE float element(float a, float b, float c, float s, float t) {
    switch (F) {
    case FUNCTION_FILL:
        return s;
    case FUNCTION_NEGATE:
        return add(-a, -0.0F);
    case FUNCTION_ABS:
        return add(fabsf(a), -0.0F);
    case FUNCTION_ADD:
        return mad(s, b, a);
    case FUNCTION_ADD_SCALAR:
        return mad(t, s, a);
    case FUNCTION_SCALAR_ADD:
        return mad(t, a, s);
    case FUNCTION_MULTIPLY:
        return mul(a, b);
    case FUNCTION_MULTIPLY_SCALAR:
    case FUNCTION_SCALAR_MULTIPLY:
        return mul(a, s);
    case FUNCTION_SQUARE:
        return mul(a, a);
    case FUNCTION_MULTIPLY_ADD:
        return mad(b, c, a);
    case FUNCTION_SCALE_SHIFT:
        return mad(a, b, c);
    case FUNCTION_ADDCMUL:
        return mad(s, mul(b, c), a);
    case FUNCTION_LERP:
        return lerp(a, b, c);
    case FUNCTION_LERP_SCALAR:
        return lerp(a, b, s);
    case FUNCTION_MASKED_SCALE:
        return mul(mul(b, a), s);
    case FUNCTION_WHERE:
        return a != 0 ? b : c;
    case FUNCTION_MASKED_FILL:
        return b != 0 ? s : a;
    case FUNCTION_THRESHOLD:
        return a <= s ? t : b;
    case FUNCTION_EQUAL:
        return a == b;
    case FUNCTION_NOT_EQUAL:
        return a != b;
    case FUNCTION_LESS:
        return a < b;
    case FUNCTION_LESS_EQUAL:
        return a <= b;
    case FUNCTION_GREATER:
        return a > b;
    case FUNCTION_GREATER_EQUAL:
        return a >= b;
    case FUNCTION_EQUAL_SCALAR:
        return a == s;
    case FUNCTION_NOT_EQUAL_SCALAR:
        return a != s;
    case FUNCTION_LESS_SCALAR:
        return a < s;
    case FUNCTION_LESS_EQUAL_SCALAR:
        return a <= s;
    case FUNCTION_GREATER_SCALAR:
        return a > s;
    case FUNCTION_GREATER_EQUAL_SCALAR:
        return a >= s;
    case FUNCTION_AND:
        return (a != 0) & (b != 0);
    case FUNCTION_OR:
        return (a != 0) | (b != 0);
    case FUNCTION_RSQRT:
        return rsqrtf(a);
    case FUNCTION_EXP:
        return expf(a);
    case FUNCTION_TANH:
        return tanhf(a);
    case FUNCTION_GELU:
    case FUNCTION_GELU_CU132:
        return mul(mul(a, 0.5F), gelu_gate<F == FUNCTION_GELU_CU132>(a));
    case FUNCTION_GELU_BACKWARD:
    case FUNCTION_GELU_CU132_BACKWARD:
        return mul(a, gelu_slope<F == FUNCTION_GELU_CU132_BACKWARD>(b));
    case FUNCTION_GELU_TANH:
        return mul(mul(a, 0.5F), add(gelu_tanh(a), 1));
    case FUNCTION_GELU_TANH_BACKWARD:
        return mul(a, gelu_tanh_slope(b));
    case FUNCTION_POWER_SCALAR:
        return powf(a, s);
    case FUNCTION_LOG:
        return logf(a);
    case FUNCTION_LOG1P:
        return log1pf(a);
    case FUNCTION_ERF:
    case FUNCTION_ERF_CU132:
        return erf<F == FUNCTION_ERF_CU132>(a);
    case FUNCTION_SIN:
        return sinf(a);
    case FUNCTION_COS:
        return cosf(a);
    case FUNCTION_SIGN:
        return a > 0 ? 1.0F : a < 0 ? -1.0F : 0.0F;
    case FUNCTION_MAXIMUM:
        return is_nan(a) ? a : is_nan(b) ? b : fmaxf(a, b);
    case FUNCTION_MINIMUM:
        return is_nan(a) ? a : is_nan(b) ? b : fminf(a, b);
    case FUNCTION_LARGER:
        return is_nan(a) || a > b ? a : plain_nan(b);
    case FUNCTION_LARGER_SCALAR:
        return is_nan(a) || a > s ? a : s;
    case FUNCTION_SMALLER:
        return is_nan(a) || a < b ? a : plain_nan(b);
    case FUNCTION_SMALLER_SCALAR:
        return is_nan(a) || a < s ? a : s;
    case FUNCTION_LEAKY_RELU:
        return a > 0 ? a : mul(a, s);
    case FUNCTION_LEAKY_RELU_BACKWARD:
        return a > 0 ? b : mul(b, s);
    case FUNCTION_HARDTANH_BACKWARD:
        return b <= s || b >= t ? 0 : a;
    case FUNCTION_SOFTPLUS:
        return softplus(a, s, t);
    case FUNCTION_SOFTPLUS_BACKWARD:
        return softplus_backward(a, b, s, t);
    default:
        return a;
    }
}

// Computes a function, but for the rounding of its result.
template <int F, int Count>
DEVICE void compute(float (&a)[Count], const FunctionArguments<Count> &arguments) {
    const auto &b = arguments.b;
    const auto &c = arguments.c;
    const float s = arguments.s;
    auto of_a = [&](int i) { return a[i]; };
    auto of_b = [&](int i) { return b[i]; };
    auto one = [](int) { return 1.0F; };
    // Sets the intermediate values to a result in the compute type.
    float x[Count];
    auto rounded = [&](auto element) {
        set_each(x, element);
        round_held(arguments.compute, x);
    };
    if constexpr (F == FUNCTION_CAST) {
        cast_held(arguments.compute, a);
    } else if constexpr (F == FUNCTION_CLAMP || F == FUNCTION_CLAMP_COMPARE) {
        // Rounding keeps the order of values, so rounding the limits rounds the result.
        float limits[] = {s, arguments.t};
        round_held(arguments.compute, limits);
        set_each(a, [&](int i) {
            if constexpr (F == FUNCTION_CLAMP)
                return is_nan(a[i]) ? a[i] : fminf(fmaxf(a[i], limits[0]), limits[1]);
            else if (a[i] < s)
                return arguments.t < s ? limits[1] : limits[0];
            else
                return arguments.t < a[i] ? limits[1] : a[i];
        });
    } else if constexpr (F == FUNCTION_CUBE) {
        rounded([&](int i) { return mul(a[i], a[i]); });
        set_each(a, [&](int i) { return mul(x[i], a[i]); });
    } else if constexpr (F == FUNCTION_INVERSE_SQUARE) {
        rounded([&](int i) { return mul(a[i], a[i]); });
        set_each(a, [&](int i) { return divide_any(1, x[i]); });
    } else if constexpr (F == FUNCTION_TANH_BACKWARD) {
        if (arguments.compute == DTYPE_F32) {
            set_each(x, [&](int i) { return mad(-b[i], b[i], 1); });
        } else {
            rounded([&](int i) { return mul(b[i], b[i]); });
            rounded([&](int i) { return add(1, -x[i]); });
        }
        set_each(a, [&](int i) { return mul(a[i], x[i]); });
    } else if constexpr (F == FUNCTION_SIGMOID_BACKWARD) {
        rounded([&](int i) { return add(1, -b[i]); });
        rounded([&](int i) { return mul(a[i], x[i]); });
        set_each(a, [&](int i) { return mul(x[i], b[i]); });
    } else if constexpr (F == FUNCTION_MSE) {
        rounded([&](int i) { return add(a[i], -b[i]); });
        set_each(a, [&](int i) { return mul(x[i], x[i]); });
    } else if constexpr (F == FUNCTION_MSE_BACKWARD) {
        rounded([&](int i) { return add(a[i], -b[i]); });
        rounded([&](int i) { return mul(s, x[i]); });
        set_each(a, [&](int i) { return mul(x[i], c[i]); });
    } else if constexpr (F == FUNCTION_DIVIDE) {
        divide(a, of_a, of_b);
    } else if constexpr (F == FUNCTION_DIVIDE_SCALAR) {
        divide(a, of_a, [&](int) { return s; });
    } else if constexpr (F == FUNCTION_SCALAR_DIVIDE) {
        divide(
            a, [&](int) { return s; }, of_a);
    } else if constexpr (F == FUNCTION_RECIPROCAL) {
        divide(a, one, of_a);
    } else if constexpr (F == FUNCTION_ADDCDIV) {
        divide(x, of_b, [&](int i) { return c[i]; });
        set_each(a, [&](int i) { return mad(s, x[i], a[i]); });
    } else if constexpr (F == FUNCTION_SQRT) {
        square_root(a);
    } else if constexpr (F == FUNCTION_SIGMOID) {
        logistic(a, a, one);
    } else if constexpr (F == FUNCTION_SILU) {
        logistic(a, a, of_a);
    } else if constexpr (F == FUNCTION_SILU_BACKWARD) {
        logistic(x, b, one);
        set_each(a, [&](int i) { return mul(mul(a[i], x[i]), mad(b[i], add(1, -x[i]), 1)); });
    } else {
        set_each(a, [&](int i) { return element<F>(a[i], b[i], c[i], s, arguments.t); });
    }
}

#define FUNCTION_IS_ROUNDED(id, name, side, inputs, scalars, result)                               \
    (F == FUNCTION_##id && RESULT_##result == RESULT_ROUNDED) ||
template <int F> constexpr bool is_rounded = FUNCTIONS(FUNCTION_IS_ROUNDED) false;
#undef FUNCTION_IS_ROUNDED

// A case leaves the switch if its result is still to be rounded, and otherwise returns.
#define FUNCTION_CASE(id, ...)                                                                     \
    case FUNCTION_##id:                                                                            \
        compute<FUNCTION_##id>(a, arguments);                                                      \
        if (is_rounded<FUNCTION_##id>)                                                             \
            break;                                                                                 \
        return;

struct Four {
    float at[4];
};

DEVICE void apply_long_or_rare(uint32_t function, float (&a)[4],
                               const FunctionArguments<4> &arguments) {
    switch (function) {
        LONG_FUNCTIONS(FUNCTION_CASE)
        RARE_FUNCTIONS(FUNCTION_CASE)
    default:
        return;
    }
    round_held(arguments.compute, a);
}

// All callers in a source file share this one copy. Its arguments travel in registers.
DEVICE_RARE Four apply_shared(uint32_t function, uint32_t compute, Four a, Four b, Four c, float s,
                              float t) {
    apply_long_or_rare(function, a.at, {compute, b.at, c.at, s, t});
    return a;
}

template <int Count>
DEVICE void call_shared(uint32_t function, float (&a)[Count],
                        const FunctionArguments<Count> &arguments) {
    static_assert(Count % 4 == 0);
#pragma unroll
    for (int first = 0; first < Count; first += 4) {
        auto four = [&](const float *all) {
            return Four{{all[first], all[first + 1], all[first + 2], all[first + 3]}};
        };
        Four result = apply_shared(function, arguments.compute, four(a), four(arguments.b),
                                   four(arguments.c), arguments.s, arguments.t);
#pragma unroll
        for (int i = 0; i < 4; i++)
            a[first + i] = result.at[i];
    }
}

template <bool InlineLong, int Count>
DEVICE void apply(uint32_t function, float (&a)[Count], const FunctionArguments<Count> &arguments) {
    if constexpr (InlineLong) {
        switch (function) {
            SHORT_FUNCTIONS(FUNCTION_CASE)
            LONG_FUNCTIONS(FUNCTION_CASE)
        default:
            return call_shared(function, a, arguments);
        }
    } else {
        switch (function) {
            SHORT_FUNCTIONS(FUNCTION_CASE)
        default:
            return call_shared(function, a, arguments);
        }
    }
    round_held(arguments.compute, a);
}

#undef FUNCTION_CASE

} // namespace functions

// Replaces `a` with the result of a function that is known at compile time, rounded to its type.
// Inputs that the function does not take may hold anything.
template <int F, int Count>
DEVICE void function_apply(float (&a)[Count], const FunctionArguments<Count> &arguments) {
    functions::compute<F>(a, arguments);
    if (functions::is_rounded<F>)
        round_held(arguments.compute, a);
}

// Does the same for any Function, which should be the same in a whole warp. Count is a multiple of
// 4. The short functions are inlined, and the long ones if InlineLong is set; the rest are called.
template <bool InlineLong, int Count>
DEVICE void function_apply_any(uint32_t function, float (&a)[Count],
                               const FunctionArguments<Count> &arguments) {
    functions::apply<InlineLong>(function, a, arguments);
}
