// These kernels compute layer and RMS norms. A group of threads holds a row in registers, so each
// element is read once. A row of 512 elements is 128 vectors, which 32 threads hold like this:
//
//   vectors  0 to 31    | t0 ... t7   | t0 ... t7   | t0 ... t7   | t0 ... t7   |
//   vectors 32 to 63    | t8 ... t15  | t8 ... t15  | t8 ... t15  | t8 ... t15  |
//   vectors 64 to 95    | t16 ... t23 | t16 ... t23 | t16 ... t23 | t16 ... t23 |
//   vectors 96 to 127   | t24 ... t31 | t24 ... t31 | t24 ... t31 | t24 ... t31 |
//
// The block's other groups take the next rows.
#include "kernels/norm/row.cuh"

template <int Type, int Run>
DEVICE Moments row_moments(const Share<Type, Run> &share, const Vector *inputs, bool centred) {
    auto add_centred = [&](Moments &moments, int i, int terms) {
#pragma unroll
        for (float term : unpack<Type, NORM_WIDTH>(inputs[i]).at) {
            auto count = static_cast<float>(++terms);
            moments = with_term(moments, term, count, 1 / count);
        }
    };
    auto add_squares = [&](Floats<1> &squares, int i, int) {
#pragma unroll
        for (float term : unpack<Type, NORM_WIDTH>(inputs[i]).at)
            squares.at[0] = __fmaf_rn(term, term, squares.at[0]);
    };
    if (centred)
        return row_totals<3>(share, add_centred, join_moments);
    return {{0, row_totals<1>(share, add_squares, operator+<1>).at[0]}};
}

template <int Type, int Run> DEVICE void norm_forward(const NormParams &params) {
    const NormArguments &arguments = params.arguments;
    Share<Type, Run> share(params.geometry);
    Vector inputs[share.depth];
#pragma unroll
    for (int i = 0; i < share.depth; i++)
        inputs[i] = share.load(arguments.input, i);

    Moments moments = row_moments(share, inputs, arguments.mean != nullptr);
    auto row = RowStatistics::of(moments, params.geometry.columns, arguments.epsilon);
#pragma unroll
    for (int i = 0; i < share.depth; i++) {
        auto input = unpack<Type, NORM_WIDTH>(inputs[i]);
        auto weight = share.load_parameter(arguments.weight, i, 1);
        auto result = share.load_parameter(arguments.bias, i, -0.0F);
#pragma unroll
        for (int j = 0; j < NORM_WIDTH; j++)
            result.at[j] = row.normalise(input.at[j], weight.at[j], result.at[j]);
        share.store(arguments.result, i, result);
    }
    if (share.first != 0 || !share.has(0))
        return;
    arguments.rstd[share.row] = row.rstd;
    if (arguments.mean)
        arguments.mean[share.row] = row.mean;
}

template <int Type, int Run> DEVICE void norm_backward(const NormParams &params) {
    const NormArguments &arguments = params.arguments;
    BackwardShare<Type, Type, Run> share(Share<Type, Run>(params.geometry), arguments);
    share.for_results(arguments, params.geometry.columns,
                      [&](int i, const auto &result) { share.store(arguments.result, i, result); });
}

#define DEFINE(name, function, ...)                                                                \
    KERNEL(name, NormParams, NORM_LANES) {                                                         \
        wait_for_earlier_work();                                                                   \
        function<__VA_ARGS__>(params);                                                             \
    }
NORM_KERNELS(DEFINE)
