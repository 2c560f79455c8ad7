// These functors are what the map kernels compute from one vector of each input. A functor has:
//
//   inputs    the number of inputs
//   width     the number of elements in a vector
//   bytes()   an operand's element size, or 0 if only the launch says whether it is 2 or 4
//   apply()   the computation, in which in[0] is operand 1
#pragma once

#include "kernels/common/functions.cuh"
#include "kernels/map/map.h"

// Any non-zero byte is true, and is stored as 1.
template <int Bytes> DEVICE Vector tidy_bools(const MapMath &math, Vector vector) {
    if (Bytes == 1 && math.compute == DTYPE_BOOL) {
#pragma unroll
        for (uint32_t &word : vector.word)
            word = ((word | ((word & 0x7f7f7f7f) + 0x7f7f7f7f)) >> 7) & 0x01010101;
    }
    return vector;
}

template <int Bytes> struct Copy {
    static constexpr int inputs = 1;
    static constexpr int width = MAP_VECTOR_BYTES / Bytes;
    DEVICE static constexpr int bytes(int) {
        return Bytes;
    }

    DEVICE static Vector apply(const MapMath &math, const MapArguments &, const Vector *in) {
        return tidy_bools<Bytes>(math, in[0]);
    }
};

template <int Bytes> struct Where {
    static constexpr int inputs = 3;
    static constexpr int width = MAP_VECTOR_BYTES / Bytes;
    DEVICE static constexpr int bytes(int operand) {
        return operand == 1 ? 1 : Bytes;
    }

    DEVICE static Vector apply(const MapMath &math, const MapArguments &, const Vector *in) {
        Vector result = {};
#pragma unroll
        for (int i = 0; i < width; i++) {
            bool condition = get_element<1>(in[0], i).word[0];
            set_element<Bytes>(
                result, i, condition ? get_element<Bytes>(in[1], i) : get_element<Bytes>(in[2], i));
        }
        return tidy_bools<Bytes>(math, result);
    }
};

template <int Inputs, int Widest> struct Arithmetic {
    static constexpr int inputs = Inputs;
    static constexpr int width = MAP_VECTOR_BYTES / Widest;
    DEVICE static constexpr int bytes(int) {
        return Widest == 2 ? 2 : 0;
    }
    using Values = float[width];

    // Values pass through the compute type on their way from and to an operand of another type.
    DEVICE static void round_to_compute(const MapMath &math, int operand, Values &values) {
        if (math.compute != DTYPE_F32 && math.compute != math.operand[operand].type)
            to_floats(from_floats(values, math.compute), math.compute, values);
    }

    DEVICE static void read(const MapMath &math, int operand, const Vector *in, Values &values) {
        to_floats(in[operand - 1], math.operand[operand].type, values);
        round_to_compute(math, operand, values);
    }

    DEVICE static Vector apply(const MapMath &math, const MapArguments &arguments,
                               const Vector *in) {
        Values a;
        Values b = {};
        read(math, 1, in, a);
        FunctionArguments<width> rest = {math.compute, b, b, arguments.scalar[0],
                                         arguments.scalar[1]};
#define APPLY(id)                                                                                  \
    if (math.function == FUNCTION_##id)                                                            \
        functions::compute<FUNCTION_##id>(a, rest);
        if constexpr (Inputs == 2) {
            read(math, 2, in, b);
            MAP_BINARY_FUNCTIONS(APPLY)
        } else if (math.function != FUNCTION_COPY) {
            MAP_UNARY_FUNCTIONS(APPLY)
        }
#undef APPLY
        return write(math, a);
    }

    DEVICE static Vector write(const MapMath &math, Values &values) {
        round_to_compute(math, 0, values);
        return from_floats(values, math.operand[0].type);
    }
};

template <int Widest> using Unary = Arithmetic<1, Widest>;
template <int Widest> using Binary = Arithmetic<2, Widest>;

// Calls `body` with the operand's element size as a compile-time Constant.
template <class Functor, int Operand, class Body>
DEVICE void with_element_bytes(const MapMath &math, Body body) {
    if constexpr (Functor::bytes(Operand) != 0)
        body(Constant<Functor::bytes(Operand)>{});
    else if (math.operand[Operand].bytes == 2)
        body(Constant<2>{});
    else
        body(Constant<4>{});
}
