// Where an operand's vector lies, and how to reach it at any alignment with whole 16-byte accesses.
#pragma once

#include "kernels/permute_math.cuh"

// Spreads each index over the axes, and sets the operands' offsets.
template <int Count, int Operands>
DEVICE void locate(const PermuteAxes &axes, uint32_t (&index)[Count],
                   int32_t (&offset)[Count][Operands]) {
#pragma unroll
    for (int i = 0; i < Count * Operands; i++)
        offset[i / Operands][i % Operands] = 0;
#pragma unroll 1
    for (uint32_t a = 0; a < axes.count; a++) {
        const PermuteAxis &axis = axes.axis[a];
#pragma unroll
        for (int i = 0; i < Count; i++) {
            uint32_t coordinate = split_off(index[i], axis.size);
#pragma unroll
            for (int operand = 0; operand < Operands; operand++)
                offset[i][operand] += coordinate * axis.stride[operand];
        }
    }
}

DEVICE int32_t low_bits(const char *base, uint32_t offset) {
    return (static_cast<uint32_t>(reinterpret_cast<uintptr_t>(base)) + offset) % 16;
}

DEVICE bool chunk_is_inside(int32_t start, uint32_t span) {
    return start >= 0 && start + 16 <= static_cast<int32_t>(span);
}

// The chunk at either end of an operand, without the bytes that are not the operand's.
static DEVICE_RARE Vector load_edge_chunk(const char *base, int32_t start, uint32_t span) {
    Vector chunk = {};
#pragma unroll
    for (int i = 0; i < 16; i++)
        if (static_cast<uint32_t>(start + i) < span)
            set_element<1>(chunk, i, load_bytes<1>(base + (start + i)));
    return chunk;
}

DEVICE Vector load_chunk(const char *base, int32_t start, uint32_t span) {
    return chunk_is_inside(start, span) ? load_bytes<16>(base + start)
                                        : load_edge_chunk(base, start, span);
}

// The aligned chunks around a vector. Fetching and aligning are apart so that loads can overlap.
struct Window {
    Vector low, high;
    uint32_t shift;
};

template <class Functor, int Operand>
DEVICE Window fetch_window(const PermuteMath &math, const PermuteArguments &arguments,
                           int32_t offset) {
    const PermuteOperand &operand = math.operand[Operand];
    const char *base = arguments.base[Operand];
    Window window = {};
    window.shift = low_bits(base, offset);
    int32_t start = offset - window.shift;
    window.low = load_chunk(base, start, operand.span);
    if (window.shift + operand.inner_stride * Functor::width > 16)
        window.high = load_chunk(base, start + 16, operand.span);
    return window;
}

// Repeats the element of an operand that is broadcast along the row.
template <class Functor, int Operand> DEVICE Vector widen(const PermuteMath &math, Vector vector) {
    if (math.operand[Operand].inner_stride == 0)
        with_element_bytes<Functor, Operand>(
            math, [&](auto bytes) { vector = splat<decltype(bytes)::value>(vector); });
    return vector;
}

template <class Functor, int Operand>
DEVICE Vector align_window(const PermuteMath &math, const Window &window) {
    uint32_t word[8];
#pragma unroll
    for (int i = 0; i < 8; i++)
        word[i] = i < 4 ? window.low.word[i % 4] : window.high.word[i % 4];
#pragma unroll
    for (int i = 0; i < 6; i++)
        word[i] = window.shift & 8 ? word[i + 2] : word[i];
#pragma unroll
    for (int i = 0; i < 5; i++)
        word[i] = window.shift & 4 ? word[i + 1] : word[i];
    Vector vector;
#pragma unroll
    for (int i = 0; i < 4; i++)
        vector.word[i] = __funnelshift_r(word[i], word[i + 1], window.shift * 8);
    return widen<Functor, Operand>(math, vector);
}

// How many elements before this offset the output's aligned vector begins.
template <class Functor>
DEVICE int32_t output_lead(const PermuteMath &math, const PermuteArguments &arguments,
                           int32_t offset) {
    int32_t lead;
    with_element_bytes<Functor, 0>(math, [&](auto bytes) {
        lead = low_bits(arguments.base[0], offset) / bytes % Functor::width;
    });
    return lead;
}

// Stores the elements of an aligned vector, which begins at `position`, that lie in [0, length).
template <class Functor>
DEVICE void store_clipped(const PermuteMath &math, const PermuteArguments &arguments,
                          int32_t offset, int32_t position, int32_t length, const Vector &vector) {
    char *address = arguments.base[0] + offset;
    with_element_bytes<Functor, 0>(math, [&](auto bytes) {
        constexpr int size = decltype(bytes)::value;
        if (position >= 0 && position + Functor::width <= length)
            return store_bytes<size * Functor::width>(address, vector);
#pragma unroll
        for (int i = 0; i < Functor::width; i++)
            if (static_cast<uint32_t>(position + i) < static_cast<uint32_t>(length))
                store_bytes<size>(address + i * size, get_element<size>(vector, i));
    });
}
