// The sums and norms share these helpers, which compute in float. `Type` is the type in memory:
// f32, f16 or bf16.
#pragma once

#include "kernels/common/elements.cuh"
#include "kernels/common/threads.h"

#include <math.h>

constexpr uint32_t warp_threads = WARP_THREADS;

template <int Type> constexpr int type_bytes = Type == DTYPE_F32 ? 4 : 2;

template <int Count> struct alignas(Count % 4 ? 4 * (Count & -Count) : 16) Floats {
    float at[Count];
};

template <int Count> DEVICE Floats<Count> operator+(Floats<Count> a, const Floats<Count> &b) {
#pragma unroll
    for (int i = 0; i < Count; i++)
        a.at[i] += b.at[i];
    return a;
}

template <int Bytes> DEVICE Vector load_or_zero(const char *address, bool inside) {
    return inside ? load_bytes<Bytes>(address) : Vector{};
}

template <int Type, int Count> DEVICE Floats<Count> unpack(const Vector &vector) {
    Floats<Count> values;
    to_floats(vector, Type, values.at);
    return values;
}

// Where rows are not aligned, a thread can keep as much in flight with four elements that lie
// `step` bytes apart. Each takes one word, and the first `count` exist.
constexpr int spread_width = SPREAD_COLUMNS;

template <int Type> DEVICE Vector load_spread(const char *address, uint32_t step, uint32_t count) {
    Vector words;
#pragma unroll
    for (uint32_t i = 0; i < spread_width; i++, address += step)
        words.word[i] = load_or_zero<type_bytes<Type>>(address, i < count).word[0];
    return words;
}

template <int Type> DEVICE Floats<spread_width> unpack_spread(const Vector &words) {
    Floats<spread_width> values;
#pragma unroll
    for (int i = 0; i < spread_width; i++)
        values.at[i] = unpack<Type, 1>({{words.word[i]}}).at[0];
    return values;
}

// Rounds the values and stores them in aligned accesses of up to 16 bytes.
template <int Type, int Count> DEVICE void store_floats(char *address, const float *values) {
    constexpr int bytes = Count * type_bytes<Type>;
    if constexpr (bytes > 16) {
        store_floats<Type, Count / 2>(address, values);
        store_floats<Type, Count / 2>(address + bytes / 2, values + Count / 2);
    } else {
        float pairs[Count + Count % 2] = {};
#pragma unroll
        for (int i = 0; i < Count; i++)
            pairs[i] = values[i];
        store_bytes<bytes>(address, from_floats(pairs, Type));
    }
}

// Adds a power-of-two number of terms as a tree, which loses less to rounding than a running sum.
template <int Count, class Term> DEVICE float pairwise_sum(Term term, int first = 0) {
    if constexpr (Count == 1)
        return term(first);
    else
        return pairwise_sum<Count / 2>(term, first) +
               pairwise_sum<Count / 2>(term, first + Count / 2);
}

// Joins sets First, First + Step and so on, by halves.
template <int Sets, int First = 0, int Step = 1, class Set, class Join>
DEVICE auto join_sets(Set set, Join join) {
    if constexpr (Step == Sets)
        return set(First);
    else
        return join(join_sets<Sets, First, 2 * Step>(set, join),
                    join_sets<Sets, First + Step, 2 * Step>(set, join));
}

// Adds the upper half of `count` shared floats to the lower half, again and again, until `left`
// remain. The whole block must call this. It starts with a barrier, so it sees every earlier write.
DEVICE void halve_shared(float *sums, uint32_t count, uint32_t left) {
    __syncthreads();
    for (uint32_t half = count / 2; half >= left; half /= 2) {
        for (uint32_t i = threadIdx.x; i < half; i += blockDim.x)
            sums[i] += sums[i + half];
        __syncthreads();
    }
}

// Combines one value from each of `group` neighbouring threads, and gives all of them the result.
// `group` is a power of two. The whole block must call this, and each call needs its own `slot`,
// which stands for 32 floats of shared memory.
template <class Combine>
DEVICE float over_group(float value, uint32_t group, uint32_t slot, Combine combine) {
#pragma unroll
    for (uint32_t distance = warp_threads / 2; distance > 0; distance /= 2)
        if (distance < group)
            value = combine(value, shuffle_xor(value, distance));
    if (group <= warp_threads)
        return value;
    float *warps = reinterpret_cast<float *>(dynamic_shared()) + slot * warp_threads;
    uint32_t count = group / warp_threads;
    if (threadIdx.x % warp_threads == 0)
        warps[threadIdx.x / warp_threads] = value;
    __syncthreads();
    value = warps[(threadIdx.x / warp_threads & -count) + (threadIdx.x & (count - 1))];
    for (uint32_t distance = count / 2; distance > 0; distance /= 2)
        value = combine(value, shuffle_xor(value, distance));
    return value;
}

DEVICE float group_sum(float value, uint32_t group, uint32_t slot) {
    return over_group(value, group, slot, [](float a, float b) { return a + b; });
}

// Adds the terms of the `later` lanes after this one, which form a run with it. The whole block
// must call this.
DEVICE float sum_of_run(float term, uint32_t later) {
#pragma unroll
    for (uint32_t distance = 1; distance < warp_threads; distance *= 2) {
        float other = __uint_as_float(shuffle_down(__float_as_uint(term), distance));
        term = distance <= later ? term + other : term;
    }
    return term;
}

// The quick exponential is off by about 1e-6, which would show only in an f32 result.
template <int Type> DEVICE float exponential(float x) {
    return Type == DTYPE_F32 ? expf(x) : quick_exp(x);
}

template <int Type> DEVICE float load_float(const char *address, bool inside = true) {
    return unpack<Type, 1>(load_or_zero<type_bytes<Type>>(address, inside)).at[0];
}
