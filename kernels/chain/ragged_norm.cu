// This kernel computes a layer or RMS norm whose rows are not aligned groups of four. A block takes
// a row. PyTorch deals its elements out to 16 sets of 32 lanes, and each thread here plays four
// lanes of one set. The row is then read again from L1, and normalised.
//
//   elements 0 to 31    | t0 ... t7  | t0 ... t7  | t0 ... t7  | t0 ... t7  |
//   elements 32 to 63   | t8 ... t15 | t8 ... t15 | t8 ... t15 | t8 ... t15 |
#include "kernels/chain/ragged_norm.h"
#include "kernels/common/norm_math.cuh"

constexpr uint32_t own_lanes = 4, set_threads = warp_threads / own_lanes;
constexpr uint32_t all_lanes = RAGGED_THREADS * own_lanes, sets = all_lanes / warp_threads;
constexpr uint32_t rounds_in_flight = 4;

// These two round as PyTorch's WelfordOps do, which divide where its vectorised norm multiplies.
DEVICE Moments with_divided_term(const Moments &moments, float term) {
    float terms = moments.at[TERMS] + 1;
    float step = term - moments.at[MEAN];
    float mean = moments.at[MEAN] + __fdiv_rn(step, terms);
    return {{mean, __fmaf_rn(step, term - mean, moments.at[SQUARES]), terms}};
}

// Earlier lanes have at least as many terms as later ones. The quotient of two small counts needs
// none of a division's checks.
DEVICE Moments join_divided(const Moments &lower, const Moments &upper) {
    float terms = lower.at[TERMS] + upper.at[TERMS];
    float each = reciprocal(fmaxf(terms, 1));
    float rough = __fmul_rn(upper.at[TERMS], each);
    float share = __fmaf_rn(each, __fmaf_rn(-terms, rough, upper.at[TERMS]), rough);
    float gap = upper.at[MEAN] - lower.at[MEAN];
    float spread = __fmul_rn(__fmul_rn(gap, gap), lower.at[TERMS]);
    Moments both = {{__fmaf_rn(gap, share, lower.at[MEAN]),
                     __fmaf_rn(spread, share, lower.at[SQUARES] + upper.at[SQUARES]), terms}};
    return upper.at[TERMS] == 0 ? lower : both;
}

// The result is in the first of each `count` neighbouring threads.
DEVICE Moments join_threads(Moments own, uint32_t count) {
#pragma unroll
    for (uint32_t half = count / 2; half > 0; half /= 2)
        own =
            join_divided(own, {{shuffle_xor(own.at[MEAN], half), shuffle_xor(own.at[SQUARES], half),
                                shuffle_xor(own.at[TERMS], half)}});
    return own;
}

template <int Type> DEVICE float element_of(const char *row, uint32_t column, uint32_t columns) {
    constexpr int bytes = type_bytes<Type>;
    return unpack<Type, 1>(load_or_zero<bytes>(row + column * bytes, column < columns)).at[0];
}

template <int Type> DEVICE Moments own_moments(const char *row, uint32_t columns) {
    Moments lanes[own_lanes] = {};
    uint32_t first = threadIdx.x / set_threads * warp_threads + threadIdx.x % set_threads;
    auto column_of = [&](uint32_t i) {
        return first + i / own_lanes * all_lanes + i % own_lanes * set_threads;
    };
#pragma unroll 1
    for (; first < columns; first += rounds_in_flight * all_lanes) {
        float terms[rounds_in_flight * own_lanes];
#pragma unroll
        for (uint32_t i = 0; i < rounds_in_flight * own_lanes; i++)
            terms[i] = element_of<Type>(row, column_of(i), columns);
#pragma unroll
        for (uint32_t i = 0; i < rounds_in_flight * own_lanes && column_of(i) < columns; i++)
            lanes[i % own_lanes] = with_divided_term(lanes[i % own_lanes], terms[i]);
    }
    return join_divided(join_divided(lanes[0], lanes[2]), join_divided(lanes[1], lanes[3]));
}

template <int Type>
DEVICE void normalise_row(const RaggedParams &params, size_t offset, RowStatistics row) {
    constexpr uint32_t in_flight = 4;
    uint32_t columns = params.geometry.columns;
    bool is_centred = params.geometry.is_centred;
#pragma unroll 1
    for (uint32_t first = threadIdx.x; first < columns; first += in_flight * RAGGED_THREADS) {
        float results[in_flight];
#pragma unroll
        for (uint32_t i = 0; i < in_flight; i++) {
            uint32_t column = first + i * RAGGED_THREADS;
            float input = element_of<Type>(params.input + offset, column, columns);
            float weight = element_of<Type>(params.weight, column, columns);
            float bias = element_of<Type>(params.bias, column, is_centred ? columns : 0);
            results[i] = row.normalise(input, weight, is_centred ? bias : -0.0F);
        }
#pragma unroll
        for (uint32_t i = 0; i < in_flight; i++)
            if (uint32_t column = first + i * RAGGED_THREADS; column < columns)
                store_floats<Type, 1>(params.result + offset + column * type_bytes<Type>,
                                      &results[i]);
    }
}

template <int Type> DEVICE void ragged_norm(const RaggedParams &params) {
    uint32_t columns = params.geometry.columns;
    size_t offset = size_t{blockIdx.x} * columns * type_bytes<Type>;
    auto *of_set = reinterpret_cast<Moments *>(dynamic_shared());
    Moments own = join_threads(own_moments<Type>(params.input + offset, columns), set_threads);
    if (threadIdx.x % set_threads == 0)
        of_set[threadIdx.x / set_threads] = own;
    __syncthreads();
    Moments all = join_threads(of_set[threadIdx.x % sets], sets);
    auto *statistics = reinterpret_cast<RowStatistics *>(of_set + sets);
    if (threadIdx.x == 0) {
        float mean = all.at[MEAN];
        float variance = __fdiv_rn(all.at[SQUARES], all.at[TERMS]);
        bool is_centred = params.geometry.is_centred;
        float rstd =
            rsqrtf((is_centred ? variance : __fmaf_rn(mean, mean, variance)) + params.epsilon);
        *statistics = {is_centred ? mean : 0, rstd};
        if (params.mean)
            params.mean[blockIdx.x] = mean;
        if (params.rstd)
            params.rstd[blockIdx.x] = rstd;
    }
    __syncthreads();
    if (params.result)
        normalise_row<Type>(params, offset, *statistics);
}

#define DEFINE(name, Type)                                                                         \
    KERNEL(name, RaggedParams, RAGGED_THREADS) {                                                   \
        wait_for_earlier_work();                                                                   \
        ragged_norm<Type>(params);                                                                 \
    }
RAGGED_NORM_KERNELS(DEFINE)
