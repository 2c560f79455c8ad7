// These kernels are the passes of batch and group norms. channels.cuh has a picture of which thread
// touches which element. In the two elementwise passes, the intrinsics make sure that every product
// is rounded or fused just as in PyTorch's compiled kernels.
#include "kernels/norm/channels.cuh"

template <int Type> DEVICE float element(const char *array, uint32_t index) {
    const char *address = array + static_cast<size_t>(index) * type_bytes<Type>;
    return unpack<Type, 1>(load_bytes<type_bytes<Type>>(address)).at[0];
}

// These are the channels of the places in a thread's vector, or a single channel. The functions
// below choose a type once for all of them, so that their loads are in flight together.
template <int Count> struct Channels { uint32_t at[Count]; };

template <int Type> DEVICE Channels<Walk<Type>::width> channels_of(const Walk<Type> &walk) {
    Channels<Walk<Type>::width> channels;
#pragma unroll
    for (int i = 0; i < Walk<Type>::width; i++)
        channels.at[i] = walk.channel_at(i);
    return channels;
}

template <int Type, int Count>
DEVICE Floats<Count> elements(const void *array, const Channels<Count> &channels,
                              float absent = 0) {
    Floats<Count> values;
#pragma unroll
    for (int i = 0; i < Count; i++)
        values.at[i] = absent;
    if (!array)
        return values;
#pragma unroll
    for (int i = 0; i < Count; i++)
        values.at[i] = element<Type>(static_cast<const char *>(array), channels.at[i]);
    return values;
}

// Reads an array that has the weight's type.
template <int Type, int Count>
DEVICE Floats<Count> parameters(const ChannelParams &params, const char *array,
                                const Channels<Count> &channels, float absent = 0) {
    return params.geometry.has_float_weight ? elements<DTYPE_F32>(array, channels, absent)
                                            : elements<Type>(array, channels, absent);
}

template <int Type, int Count>
DEVICE Floats<Count> means_of(const ChannelParams &params, const Channels<Count> &channels) {
    const char *mean = params.arguments.mean;
    return params.geometry.is_frozen ? parameters<Type>(params, mean, channels)
                                     : elements<DTYPE_F32>(mean, channels);
}

// This is out of line, because a division and a root are long and each place of a vector needs
// them.
static DEVICE_RARE float inverse_root(float value) {
    return __fdiv_rn(1, __fsqrt_rn(value));
}

template <int Type, int Count>
DEVICE Floats<Count> rstds_of(const ChannelParams &params, const Channels<Count> &channels) {
    const ChannelArguments &arguments = params.arguments;
    if (!params.geometry.is_frozen)
        return elements<DTYPE_F32>(arguments.rstd, channels);
    Floats<Count> values = parameters<Type>(params, arguments.rstd, channels);
#pragma unroll
    for (float &value : values.at)
        value = inverse_root(value + arguments.epsilon);
    return values;
}

template <int Type>
DEVICE void store_total(const ChannelParams &params, int which, uint32_t channel, float total,
                        float to_round) {
    if (float *totals = params.arguments.totals[which])
        totals[channel] = total;
    char *rounded = params.arguments.rounded[which];
    if (rounded && params.geometry.has_float_weight)
        reinterpret_cast<float *>(rounded)[channel] = to_round;
    else if (rounded)
        store_floats<Type, 1>(rounded + static_cast<size_t>(channel) * type_bytes<Type>, &to_round);
}

// Each place keeps a mean and the sum of squared distances from it. As in Welford's method, new
// terms are measured from the mean so far, so a mean far from zero costs no precision.
template <int Type>
DEVICE Tally<Walk<Type>::width> moments(const Walk<Type> &walk, const char *input) {
    constexpr int width = Walk<Type>::width;
    Tally<width> tally = {};
    for (uint32_t item = walk.first; item < walk.end;
         item += CHANNEL_LOADS * walk.geometry.stride) {
        Vector inputs[CHANNEL_LOADS];
        walk.load(input, item, inputs);
        if (item == walk.first)
            tally.first = unpack<Type, width>(inputs[0]);
        Floats<width> sums = {};
        Floats<width> squares = {};
#pragma unroll
        for (int step = 0; step < CHANNEL_LOADS; step++) {
            if (!walk.has(item, step))
                continue;
            auto values = unpack<Type, width>(inputs[step]);
            tally.terms++;
#pragma unroll
            for (int i = 0; i < width; i++) {
                float distance = values.at[i] - tally.first.at[i];
                sums.at[i] += distance;
                squares.at[i] = __fmaf_rn(distance, distance, squares.at[i]);
            }
        }
        float share = 1 / tally.terms;
#pragma unroll
        for (int i = 0; i < width; i++) {
            float move = __fmul_rn(sums.at[i], share);
            tally.first.at[i] += move;
            tally.second.at[i] += __fmaf_rn(-move, sums.at[i], squares.at[i]);
        }
    }
    return tally;
}

// The threads' moments are joined in double precision, as distances from the channel's first
// element. A constant channel therefore has a variance of exactly zero.
template <int Type> DEVICE void channel_statistics(const ChannelParams &params) {
    const ChannelGeometry &geometry = params.geometry;
    Walk<Type> walk(geometry, blockIdx.x);
    uint32_t first = min(walk.channel, geometry.channels - 1) * geometry.inner.divisor;
    float origin = element<Type>(params.arguments.input, first);
    auto widen = [&](double mean, double squares, double terms) {
        double distance = mean - origin;
        return Pair{terms * distance, squares + terms * distance * distance};
    };
    Pair total;
    if (!channel_total(params, walk, moments(walk, params.arguments.input), widen, total))
        return;
    double distance = total.first / geometry.terms;
    double spread = total.second / geometry.terms - distance * distance;
    spread = spread < 0 ? 0 : spread;
    if (geometry.spread != SPREAD_VARIANCE) {
        spread += params.arguments.epsilon;
        spread = spread == 0 && geometry.spread == SPREAD_RSTD_OR_ZERO ? 0 : 1 / sqrt(spread);
    }
    auto mean = static_cast<float>(origin + distance);
    store_total<Type>(params, 0, walk.channel, mean, mean);
    store_total<Type>(params, 1, walk.channel, static_cast<float>(spread),
                      static_cast<float>(spread));
}

template <int Type> DEVICE void channel_sums(const ChannelParams &params) {
    constexpr int width = Walk<Type>::width;
    constexpr int depth = CHANNEL_LOADS / 2;
    const ChannelArguments &arguments = params.arguments;
    Walk<Type> walk(params.geometry, blockIdx.x);
    auto means = means_of<Type>(params, channels_of(walk));
    Tally<width> tally = {};
    for (uint32_t item = walk.first; item < walk.end; item += depth * params.geometry.stride) {
        Vector inputs[depth];
        Vector gradients[depth];
        walk.load(arguments.input, item, inputs);
        walk.load(arguments.gradient, item, gradients);
        Floats<width> sums = {};
        Floats<width> products = {};
#pragma unroll
        for (int step = 0; step < depth; step++) {
            if (!walk.has(item, step))
                continue;
            auto input = unpack<Type, width>(inputs[step]);
            auto gradient = unpack<Type, width>(gradients[step]);
            sums = sums + gradient;
#pragma unroll
            for (int i = 0; i < width; i++)
                products.at[i] =
                    __fmaf_rn(gradient.at[i], input.at[i] - means.at[i], products.at[i]);
        }
        tally.first = tally.first + sums;
        tally.second = tally.second + products;
    }
    auto widen = [](double sum, double product, double) { return Pair{sum, product}; };
    Pair total;
    if (!channel_total(params, walk, tally, widen, total))
        return;
    float rstd = rstds_of<Type>(params, Channels<1>{{walk.channel}}).at[0];
    auto sum = static_cast<float>(total.first);
    store_total<Type>(params, 0, walk.channel, sum, sum);
    store_total<Type>(params, 1, walk.channel, static_cast<float>(total.second),
                      static_cast<float>(total.second * rstd));
}

// An elementwise pass starts where the sums before it ended, because that part is still in L2.
DEVICE uint32_t block_from_the_end() {
    return gridDim.x - 1 - blockIdx.x;
}

template <int Type> DEVICE void channel_forward(const ChannelParams &params) {
    constexpr int width = Walk<Type>::width;
    const ChannelArguments &arguments = params.arguments;
    Walk<Type> walk(params.geometry, block_from_the_end());
    auto channels = channels_of(walk);
    auto mean = elements<DTYPE_F32>(arguments.mean, channels);
    auto rstd = elements<DTYPE_F32>(arguments.rstd, channels);
    auto weight = parameters<Type>(params, arguments.weight, channels, 1);
    auto bias = parameters<Type>(params, arguments.bias, channels);
    for (uint32_t item = walk.first; item < walk.end;
         item += CHANNEL_LOADS * params.geometry.stride) {
        Vector inputs[CHANNEL_LOADS];
        walk.load(arguments.input, item, inputs);
#pragma unroll
        for (int step = 0; step < CHANNEL_LOADS; step++) {
            auto values = unpack<Type, width>(inputs[step]);
#pragma unroll
            for (int i = 0; i < width; i++)
                values.at[i] = __fmaf_rn(__fmul_rn(weight.at[i], values.at[i] - mean.at[i]),
                                         rstd.at[i], bias.at[i]);
            walk.store(arguments.result, item, step, values);
        }
    }
}

// The statistics of a frozen norm do not depend on its input, so the gradient is only scaled.
template <int Type> DEVICE void channel_input_gradient(const ChannelParams &params) {
    constexpr int width = Walk<Type>::width;
    constexpr int depth = CHANNEL_LOADS / 2;
    const ChannelArguments &arguments = params.arguments;
    bool is_frozen = params.geometry.is_frozen;
    Walk<Type> walk(params.geometry, block_from_the_end());
    auto channels = channels_of(walk);
    auto rstd = rstds_of<Type>(params, channels);
    auto mean = means_of<Type>(params, channels);
    auto sum = elements<DTYPE_F32>(arguments.totals[0], channels);
    auto slope = elements<DTYPE_F32>(arguments.totals[1], channels);
    auto scale = parameters<Type>(params, arguments.weight, channels, 1);
#pragma unroll
    for (int i = 0; i < width; i++) {
        slope.at[i] = rstd.at[i] * rstd.at[i] * slope.at[i] * arguments.inverse_terms;
        scale.at[i] *= rstd.at[i];
    }
    for (uint32_t item = walk.first; item < walk.end; item += depth * params.geometry.stride) {
        Vector inputs[depth] = {};
        Vector gradients[depth];
        walk.load(arguments.gradient, item, gradients);
        if (!is_frozen)
            walk.load(arguments.input, item, inputs);
#pragma unroll
        for (int step = 0; step < depth; step++) {
            auto input = unpack<Type, width>(inputs[step]);
            auto values = unpack<Type, width>(gradients[step]);
#pragma unroll
            for (int i = 0; i < width; i++) {
                float shifted = __fmaf_rn(-sum.at[i], arguments.inverse_terms, values.at[i]);
                float projected = __fmaf_rn(-slope.at[i], input.at[i] - mean.at[i], shifted);
                values.at[i] = scale.at[i] * (is_frozen ? values.at[i] : projected);
            }
            walk.store(arguments.result, item, step, values);
        }
    }
}

#define DEFINE(name, function, Type)                                                               \
    KERNEL(name, ChannelParams, CHANNEL_THREADS, CHANNEL_SM_BLOCKS) {                              \
        function<Type>(params);                                                                    \
    }
CHANNEL_KERNELS(DEFINE)
