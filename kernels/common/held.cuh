// Functions work on elements that are held as floats. A held f32, f16 or bf16 is the float with the
// same value, a NaN keeps its sign and payload, and a bool is 0 or 1. So an element that is loaded
// and stored again keeps its bits, and only round_held changes a value.
#pragma once

#include "kernels/common/elements.cuh"

// Sets each value to element(i), which may read the value that it replaces.
template <int Count, class Element> DEVICE void set_each(float (&values)[Count], Element element) {
#pragma unroll
    for (int i = 0; i < Count; i++)
        values[i] = element(i);
}

DEVICE bool is_nan(float value) {
    return value != value;
}

// The hardware's arithmetic and conversions give every NaN the same bits, and so does this.
DEVICE float plain_nan(float value) {
    return is_nan(value) ? __uint_as_float(0x7fffffff) : value;
}

template <int Count> DEVICE bool has_nan(const float (&values)[Count]) {
    bool found = false;
#pragma unroll
    for (float value : values)
        found |= is_nan(value);
    return __builtin_expect(found, false);
}

// Reads Count packed elements of this DType. Any byte but zero is a true bool.
template <int Type, int Count>
DEVICE void unpack_held(const uint32_t *words, float (&values)[Count]) {
    auto half = [&](int i) { return static_cast<uint16_t>(words[i / 2] >> i % 2 * 16); };
    set_each(values, [&](int i) {
        if constexpr (Type == DTYPE_F32)
            return __uint_as_float(words[i]);
        else if constexpr (Type == DTYPE_BF16)
            return __uint_as_float(i % 2 ? words[i / 2] & 0xffff0000 : words[i / 2] << 16);
        else if constexpr (Type == DTYPE_F16)
            return __half2float(__ushort_as_half(half(i)));
        else
            return words[i / 4] & 0xffU << i % 4 * 8 ? 1.0F : 0.0F;
    });
    // Converting an f16 loses a NaN's bits, so those are moved by hand.
    if (Type == DTYPE_F16 && has_nan(values))
        set_each(values, [&](int i) {
            uint32_t moved = (half(i) & 0x8000U) << 16 | half(i) << 13 | 0x7f800000;
            return is_nan(values[i]) ? __uint_as_float(moved) : values[i];
        });
}

// Packs values that already have this DType. Count is a multiple of the elements in a word.
template <int Type, int Count>
DEVICE void pack_held(const float (&values)[Count], uint32_t *words) {
    constexpr int in_word = Type == DTYPE_F32 ? 1 : Type == DTYPE_BOOL ? 4 : 2;
#pragma unroll
    for (int word = 0; word < Count / in_word; word++) {
        const float *at = values + word * in_word;
        if constexpr (Type == DTYPE_F32)
            words[word] = __float_as_uint(at[0]);
        else if constexpr (Type == DTYPE_BF16)
            words[word] = __byte_perm(__float_as_uint(at[0]), __float_as_uint(at[1]), 0x7632);
        else if constexpr (Type == DTYPE_F16)
            words[word] = pair_bits(__floats2half2_rn(at[0], at[1]));
        else
            words[word] =
                (at[0] != 0) | (at[1] != 0) << 8 | (at[2] != 0) << 16 | (at[3] != 0) << 24;
    }
    if (Type == DTYPE_F16 && has_nan(values)) {
#pragma unroll
        for (int i = 0; i < Count; i++) {
            uint32_t bits = __float_as_uint(values[i]);
            uint32_t moved = (bits >> 16 & 0x8000) | (bits >> 13 & 0x7fff);
            if (is_nan(values[i]))
                words[i / 2] = __byte_perm(words[i / 2], moved, i % 2 ? 0x5410 : 0x3254);
        }
    }
}

// Rounds results to a 16-bit type, to nearest with ties to even. It leaves f32 and bool alone.
template <int Count> DEVICE void round_held(uint32_t type, float (&values)[Count]) {
    static_assert(Count % 2 == 0, "one instruction rounds two values to f16");
    // A bf16 that is packed above a zero is already the float that holds it.
    if (type == DTYPE_BF16) {
        set_each(values, [&](int i) {
            return __uint_as_float(pair_bits(__floats2bfloat162_rn(0, values[i])));
        });
    } else if (type == DTYPE_F16) {
#pragma unroll
        for (int i = 0; i < Count; i += 2) {
            auto pair = __floats2half2_rn(values[i], values[i + 1]);
            values[i] = __low2float(pair);
            values[i + 1] = __high2float(pair);
        }
    }
}

// Converts values of another type as the hardware does, which gives every NaN the same bits. See
// function_cast_is_needed for the conversions that change nothing.
template <int Count> DEVICE void cast_held(uint32_t type, float (&values)[Count]) {
    if (type == DTYPE_F32)
        set_each(values, [&](int i) { return plain_nan(values[i]); });
    else if (type == DTYPE_BOOL)
        set_each(values, [&](int i) { return values[i] != 0 ? 1.0F : 0.0F; });
    else
        round_held(type, values);
}
