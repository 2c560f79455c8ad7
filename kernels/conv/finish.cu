// These kernels add up the splits of a weight's gradient. There can be hundreds, and a running sum
// of floats would lose more than all before it.
#include "kernels/common/floats.cuh"
#include "kernels/conv/depthwise.h"

template <int Type> DEVICE void finish_weights(const ConvParams &params) {
    constexpr uint32_t weights = CONV_FINISHED_WEIGHTS, lanes = CONV_THREADS / weights;
    const ConvGeometry &geometry = params.geometry;
    uint32_t count = geometry.channels.divisor * geometry.taps.height * geometry.taps.width;
    uint32_t index = blockIdx.x * weights + threadIdx.x % weights;
    double sum = 0, *sums = reinterpret_cast<double *>(dynamic_shared());
#pragma unroll 4
    for (uint32_t split = threadIdx.x / weights; split < geometry.splits.divisor && index < count;
         split += lanes)
        sum += params.partials[split * count + index];
    sums[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x >= weights || index >= count)
        return;
    for (uint32_t lane = 1; lane < min(uint32_t{lanes}, geometry.splits.divisor); lane++)
        sum += sums[lane * weights + threadIdx.x];
    auto result = static_cast<float>(sum);
    store_floats<Type, 1>(params.arguments.weight + index * type_bytes<Type>, &result);
}

#define DEFINE(name, threads, Type)                                                                \
    KERNEL(name, ConvParams, threads) {                                                            \
        wait_for_earlier_work();                                                                   \
        finish_weights<Type>(params);                                                              \
    }
CONV_FINISH_KERNELS(DEFINE)
