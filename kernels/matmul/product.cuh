// The kernels for small matmuls share these ways to reach their operands, and to finish a result.
#pragma once

#include "kernels/common/floats.cuh"
#include "kernels/common/span.cuh"
#include "kernels/matmul/product.h"

// These are some matrices of the batch, or some rows of one, in global or in shared memory.
struct Matrices {
    const char *a, *b;
    char *d;
    uint32_t batches, rows;
};

// Dense matrices are one stretch of memory, which a block moves in vectors however odd their sizes
// are. This calls multiply(Matrices) on copies of the block's share.
template <int Type, class Multiply>
DEVICE void with_stage(const ProductParams &params, Multiply multiply) {
    constexpr uint32_t bytes = type_bytes<Type>;
    const ProductGeometry &geometry = params.geometry;
    const ProductStage &stage = geometry.stage;
    uint32_t group = blockIdx.x, first_row = split_off(group, stage.chunks) * stage.rows;
    uint32_t first_batch = group * stage.batches;
    uint32_t batches = min(geometry.batches - first_batch, stage.batches);
    uint32_t rows = min(geometry.m - first_row, stage.rows);
    auto start = [&](const ProductMatrix &matrix, uint32_t side) {
        return first_batch * matrix.batch + uint64_t{side} * matrix.side;
    };
    auto length = [&](const ProductMatrix &matrix, uint32_t sides) {
        return (batches - 1) * static_cast<uint32_t>(matrix.batch) + (sides - 1) * matrix.side +
               (geometry.k - 1) * matrix.k + bytes;
    };
    char *shared = dynamic_shared(), *d = params.arguments.d + start(geometry.d, first_row);
    Matrices staged = {load_span(shared, params.arguments.a + start(geometry.a, first_row),
                                 length(geometry.a, rows)),
                       load_span(shared + stage.b_room, params.arguments.b + start(geometry.b, 0),
                                 length(geometry.b, geometry.n)),
                       shared + stage.d_room + skew_of(d), batches, rows};
    copy_async_wait();
    __syncthreads();
    multiply(staged);
    __syncthreads();
    store_span(d, shared + stage.d_room, batches * rows * geometry.n * bytes);
}

// Calls body(Constant<whether A has four aligned steps along k>, Constant<the same for B>). The
// choice is made once, because no load starts before a branch that comes earlier.
template <int Type, class Body>
DEVICE void with_vectors(const ProductGeometry &geometry, Body body) {
    auto has_vectors = [](const ProductMatrix &matrix) {
        return matrix.k == type_bytes<Type> && matrix.unit >= 4 * type_bytes<Type>;
    };
    for_constants<0, 4>([&](auto choice) {
        constexpr int a = decltype(choice)::value / 2, b = decltype(choice)::value % 2;
        if (has_vectors(geometry.a) == a && has_vectors(geometry.b) == b)
            body(Constant<a>{}, Constant<b>{});
    });
}

// Without a bias this is -0, which changes no sum.
template <int Type> DEVICE float bias_at(const ProductParams &params, uint32_t column) {
    const char *bias = params.arguments.bias;
    return bias ? load_float<Type>(bias +
                                   uint64_t{min(column, params.geometry.n - 1)} * type_bytes<Type>)
                : -0.0F;
}

// Bit i says whether D has column `first + i`.
DEVICE uint32_t columns_from(const ProductGeometry &geometry, uint32_t first) {
    return first < geometry.n ? ~0U >> (32 - min(geometry.n - first, 32U)) : 0;
}

// Stores those of `Count` neighbouring results whose bits, from `first_bit` on, are set in
// `existing`.
template <int Type, int Count>
DEVICE void finish(const ProductParams &params, char *address, const float *sums, const float *bias,
                   uint32_t existing, uint32_t first_bit, bool is_aligned) {
    float results[Count];
#pragma unroll
    for (int i = 0; i < Count; i++)
        results[i] = __fmaf_rn(params.arguments.alpha, sums[i], bias[i]);
    if (is_aligned && existing & 1U << first_bit)
        store_floats<Type, Count>(address, results);
#pragma unroll
    for (int i = 0; i < Count; i++)
        if (!is_aligned && existing & 1U << (first_bit + i))
            store_floats<Type, 1>(address + i * type_bytes<Type>, results + i);
}

#define DEFINE_PRODUCT_KERNEL(blocks, name, function, ...)                                         \
    KERNEL(name, ProductParams, PRODUCT_MOST_THREADS, blocks) {                                    \
        wait_for_earlier_work();                                                                   \
        function<__VA_ARGS__>(params);                                                             \
    }
