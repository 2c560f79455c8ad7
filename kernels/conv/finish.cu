// These kernels add up the splits of a weight's gradient. There can be hundreds, and a running sum
// of floats would lose more than all before it.
#include "kernels/common/floats.cuh"
#include "kernels/conv/depthwise.h"

template <int Type> DEVICE void finish_weights(const ConvParams &params) {
    const ConvGeometry &geometry = params.geometry;
    uint32_t count = geometry.channels.divisor * geometry.taps.height * geometry.taps.width;
    uint32_t index = blockIdx.x * CONV_THREADS + threadIdx.x;
    if (index >= count)
        return;
    double sum = 0;
#pragma unroll 16
    for (uint32_t split = 0; split < geometry.splits.divisor; split++)
        sum += params.partials[split * count + index];
    auto result = static_cast<float>(sum);
    store_floats<Type, 1>(params.arguments.weight + index * type_bytes<Type>, &result);
}

#define DEFINE(name, threads, Type)                                                                \
    KERNEL(name, ConvParams, threads) {                                                            \
        wait_for_earlier_work();                                                                   \
        finish_weights<Type>(params);                                                              \
    }
CONV_FINISH_KERNELS(DEFINE)
