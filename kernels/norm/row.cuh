// A group of threads holds one row of a norm, and adds it up in PyTorch's order. norm.cu has a
// picture.
//
// PyTorch deals a row's vectors out to 128 threads, called lanes here, and each lane adds its own
// one after another. In each set of 32 lanes, the upper half is then added to the lower half until
// one lane is left, and the four sets are joined in the same way. One of Shunt's threads does the
// work of up to four lanes of one set, so a short row takes few threads.
#pragma once

#include "kernels/common/norm_math.cuh"
#include "kernels/norm/norm.h"

// This is one thread's share of a row. Each lane has `Run` vectors, and whatever lies past the end
// of the row reads as zero.
template <int Type, int Run> struct Share {
    static constexpr int lanes = Run < NORM_DEPTH ? NORM_DEPTH / Run : 1;
    static constexpr int depth = lanes * Run;
    static constexpr uint32_t vector_bytes = NORM_WIDTH * type_bytes<Type>;
    uint32_t group, set_threads;
    uint32_t row;
    uint32_t first, end; // These are offsets into the row, in bytes.

    DEVICE explicit Share(const NormGeometry &geometry)
        : Share(geometry,
                blockIdx.x * (blockDim.x / geometry.group) + threadIdx.x / geometry.group) {}
    DEVICE Share(const NormGeometry &geometry, uint32_t row)
        : group(geometry.group), set_threads(min(group, warp_threads / lanes)), row(row),
          end(row < geometry.rows ? geometry.columns * type_bytes<Type> : 0) {
        uint32_t set = (threadIdx.x & (group - 1)) / (warp_threads / lanes);
        first = (set * warp_threads + (threadIdx.x & (set_threads - 1))) * vector_bytes;
    }
    DEVICE uint32_t start(int i) const {
        return first + (i / Run * set_threads + i % Run * NORM_LANES) * vector_bytes;
    }
    DEVICE bool has(int i) const {
        return start(i) < end;
    }
    // A matrix may have a narrower type than the norm.
    template <int Own> DEVICE size_t offset(int i) const {
        return (static_cast<size_t>(row) * end + start(i)) / (type_bytes<Type> / type_bytes<Own>);
    }
    template <int Own = Type> DEVICE Vector load(const char *matrix, int i) const {
        return load_or_zero<NORM_WIDTH * type_bytes<Own>>(matrix + offset<Own>(i), has(i));
    }
    DEVICE Floats<NORM_WIDTH> load_parameter(const char *parameter, int i, float absent) const {
        if (parameter)
            return unpack<Type, NORM_WIDTH>(
                load_or_zero<vector_bytes>(parameter + start(i), has(i)));
        return {{absent, absent, absent, absent}};
    }
    template <int Own = Type>
    DEVICE void store(char *matrix, int i, const Floats<NORM_WIDTH> &values) const {
        if (has(i))
            store_floats<Own, NORM_WIDTH>(matrix + offset<Own>(i), values.at);
    }
};

// Returns the totals of the row to every thread of its group. add(totals, i, terms) takes in vector
// i, when its lane already holds `terms` elements. join(lower, upper) combines two totals. Totals
// of no elements are all zeros.
template <int Count, class Share, class Add, class Join>
DEVICE Floats<Count> row_totals(const Share &share, Add add, Join join) {
    constexpr int run = Share::depth / Share::lanes;
    Floats<Count> lanes[Share::lanes] = {};
#pragma unroll
    for (int i = 0; i < Share::depth; i++)
        if (share.has(i))
            add(lanes[i / run], i, i % run * NORM_WIDTH);
    // PyTorch also joins each lane of a short row with empty lanes. That changes no finite total,
    // but it makes NaN of one that overflows.
    if (share.set_threads * Share::lanes < warp_threads)
        for (Floats<Count> &lane : lanes)
            lane = join(lane, Floats<Count>{});
#pragma unroll
    for (int half = Share::lanes / 2; half > 0; half /= 2)
#pragma unroll
        for (int i = 0; i < half; i++)
            lanes[i] = join(lanes[i], lanes[i + half]);
#pragma unroll
    for (uint32_t half = warp_threads / Share::lanes / 2; half > 0; half /= 2) {
        if (half >= share.set_threads)
            continue;
        Floats<Count> upper;
#pragma unroll
        for (int i = 0; i < Count; i++)
            upper.at[i] = shuffle_xor(lanes[0].at[i], half);
        lanes[0] = join(lanes[0], upper);
    }

    auto *shared = reinterpret_cast<Floats<Count> *>(dynamic_shared());
    shared[threadIdx.x] = lanes[0];
    if (Share::lanes == NORM_DEPTH)
        __syncwarp();
    else
        __syncthreads();
    auto set = [&](uint32_t index) {
        uint32_t thread = index * share.set_threads;
        return thread < share.group ? shared[(threadIdx.x & -share.group) + thread]
                                    : Floats<Count>{};
    };
    return join(join(set(0), set(2)), join(set(1), set(3)));
}

// This is a thread's share of what the gradient of a norm's input needs.
template <int Type, int GradientType, int Run> struct BackwardShare : Share<Type, Run> {
    using Base = Share<Type, Run>;
    Vector inputs[Base::depth], gradients[Base::depth];
    RowStatistics statistics;

    DEVICE BackwardShare(const Base &share, const NormArguments &arguments) : Base(share) {
#pragma unroll
        for (int i = 0; i < Base::depth; i++) {
            inputs[i] = share.load(arguments.input, i);
            gradients[i] = share.template load<GradientType>(arguments.gradient, i);
        }
        statistics = {arguments.mean && share.has(0) ? arguments.mean[share.row] : 0,
                      share.has(0) ? arguments.rstd[share.row] : 0};
    }

    // Calls take(i, gradient) for each vector. The whole block must call this.
    template <class Take>
    DEVICE void for_results(const NormArguments &arguments, uint32_t columns, Take take) const {
        auto add = [&](Floats<2> &sums, int i, int) {
            auto input = unpack<Type, NORM_WIDTH>(inputs[i]);
            auto gradient = unpack<GradientType, NORM_WIDTH>(gradients[i]);
            auto weight = Base::load_parameter(arguments.weight, i, 1);
#pragma unroll
            for (int j = 0; j < NORM_WIDTH; j++) {
                float weighted = __fmul_rn(gradient.at[j], weight.at[j]);
                sums = {
                    {sums.at[0] + weighted, __fmaf_rn(weighted * (input.at[j] - statistics.mean),
                                                      statistics.rstd, sums.at[1])}};
            }
        };
        Floats<2> sums = row_totals<2>(*this, add, operator+<2>);
        RowGradient row = {statistics, arguments.mean ? sums.at[0] : 0, sums.at[1],
                           static_cast<float>(columns)};
#pragma unroll
        for (int i = 0; i < Base::depth; i++) {
            auto input = unpack<Type, NORM_WIDTH>(inputs[i]);
            auto result = unpack<GradientType, NORM_WIDTH>(gradients[i]);
            auto weight = Base::load_parameter(arguments.weight, i, 1);
#pragma unroll
            for (int j = 0; j < NORM_WIDTH; j++)
                result.at[j] = row.of_input(input.at[j], weight.at[j], result.at[j]);
            take(i, result);
        }
    }
};
