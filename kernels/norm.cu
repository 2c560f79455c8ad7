// Layer and RMS norms. A group of threads holds a row in registers, so each element is read once.
#include "kernels/floats.cuh"
#include "kernels/norm.h"

// One thread's share of a row: every group-th vector. What lies outside reads as zero.
template <int Type, int Width> struct Share {
    static constexpr uint32_t vector_bytes = Width * type_bytes<Type>;
    uint32_t row;
    uint32_t first, step, end; // in bytes

    DEVICE explicit Share(const NormGeometry &geometry)
        : row(blockIdx.x * (blockDim.x / geometry.group) + threadIdx.x / geometry.group),
          first((threadIdx.x & (geometry.group - 1)) * vector_bytes),
          step(geometry.group * vector_bytes),
          end(row < geometry.rows ? geometry.columns * type_bytes<Type> : 0) {}
    DEVICE bool has(int i) const {
        return first + i * step < end;
    }
    DEVICE size_t offset(int i) const {
        return static_cast<size_t>(row) * end + first + i * step;
    }
    DEVICE Vector load(const char *matrix, int i) const {
        return load_or_zero<vector_bytes>(matrix + offset(i), has(i));
    }
    DEVICE Floats<Width> load_parameter(const char *parameter, int i, float absent) const {
        if (parameter)
            return unpack<Type, Width>(
                load_or_zero<vector_bytes>(parameter + first + i * step, has(i)));
        Floats<Width> values;
#pragma unroll
        for (float &value : values.at)
            value = absent;
        return values;
    }
    DEVICE void store(char *matrix, int i, const Floats<Width> &values) const {
        if (has(i))
            store_floats<Type, Width>(matrix + offset(i), values.at);
    }
};

// The mean over the row of term(vector, element).
template <int Type, int Width, class Term>
DEVICE float row_mean(const NormGeometry &geometry, const Share<Type, Width> &share, uint32_t slot,
                      Term term) {
    float sum = pairwise_sum<NORM_DEPTH>([&](int i) {
        float vector = pairwise_sum<Width>([&](int j) { return term(i, j); });
        return share.has(i) ? vector : 0;
    });
    return group_sum(sum, geometry.group, slot) / static_cast<float>(geometry.columns);
}

template <int Type, int Width> DEVICE void norm_forward(const NormParams &params) {
    const NormArguments &arguments = params.arguments;
    Share<Type, Width> share(params.geometry);
    Vector inputs[NORM_DEPTH];
#pragma unroll
    for (int i = 0; i < NORM_DEPTH; i++)
        inputs[i] = share.load(arguments.input, i);
    auto input = [&](int i, int j) { return unpack<Type, Width>(inputs[i]).at[j]; };

    float mean = arguments.mean ? row_mean(params.geometry, share, 0, input) : 0;
    float variance = row_mean(params.geometry, share, 1, [&](int i, int j) {
        return (input(i, j) - mean) * (input(i, j) - mean);
    });
    float rstd = rsqrtf(variance + arguments.epsilon);
#pragma unroll
    for (int i = 0; i < NORM_DEPTH; i++) {
        Floats<Width> weight = share.load_parameter(arguments.weight, i, 1);
        Floats<Width> result = share.load_parameter(arguments.bias, i, -0.0F);
#pragma unroll
        for (int j = 0; j < Width; j++)
            result.at[j] += weight.at[j] * (rstd * (input(i, j) - mean));
        share.store(arguments.result, i, result);
    }
    if (share.first != 0 || !share.has(0))
        return;
    arguments.rstd[share.row] = rstd;
    if (arguments.mean)
        arguments.mean[share.row] = mean;
}

template <int Type, int Width> DEVICE void norm_backward(const NormParams &params) {
    const NormArguments &arguments = params.arguments;
    Share<Type, Width> share(params.geometry);
    Vector inputs[NORM_DEPTH];
    Vector gradients[NORM_DEPTH];
#pragma unroll
    for (int i = 0; i < NORM_DEPTH; i++) {
        inputs[i] = share.load(arguments.input, i);
        gradients[i] = share.load(arguments.gradient, i);
    }
    float mean = arguments.mean && share.has(0) ? arguments.mean[share.row] : 0;
    float rstd = share.has(0) ? arguments.rstd[share.row] : 0;

    Floats<Width> normal[NORM_DEPTH];
    Floats<Width> weighted[NORM_DEPTH];
#pragma unroll
    for (int i = 0; i < NORM_DEPTH; i++) {
        Floats<Width> weight = share.load_parameter(arguments.weight, i, 1);
        normal[i] = unpack<Type, Width>(inputs[i]);
        weighted[i] = unpack<Type, Width>(gradients[i]);
#pragma unroll
        for (int j = 0; j < Width; j++) {
            normal[i].at[j] = (normal[i].at[j] - mean) * rstd;
            weighted[i].at[j] *= weight.at[j];
        }
    }
    auto plain = [&](int i, int j) { return weighted[i].at[j]; };
    auto product = [&](int i, int j) { return weighted[i].at[j] * normal[i].at[j]; };
    float shift = arguments.mean ? row_mean(params.geometry, share, 0, plain) : 0;
    float slope = row_mean(params.geometry, share, 1, product);
#pragma unroll
    for (int i = 0; i < NORM_DEPTH; i++) {
        Floats<Width> result;
#pragma unroll
        for (int j = 0; j < Width; j++)
            result.at[j] = (weighted[i].at[j] - (normal[i].at[j] * slope + shift)) * rstd;
        share.store(arguments.result, i, result);
    }
}

#define DEFINE(name, function, ...)                                                                \
    KERNEL(name, NormParams, NORM_MAX_THREADS) {                                                   \
        wait_for_earlier_work();                                                                   \
        function<__VA_ARGS__>(params);                                                             \
    }
NORM_KERNELS(DEFINE)
