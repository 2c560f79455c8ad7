// These kernels compute the log-softmax of wide rows, such as those over a vocabulary. A block owns
// one row, and keeps as much of it as it can in shared memory between its two passes. Threads take
// the aligned vectors in turn, and the elements before and after those go one to a thread. With a
// block of eight threads:
//
//   elements   vectors                                          elements
//   t0 t1      | t0 | t1 | t2 | ... | t7 | t0 | t1 | t2 | t3 |  t2 t3 t4
//              <----- kept in shared memory ----->
#include "kernels/common/floats.cuh"
#include "kernels/norm/norm.h"

#include <float.h>

// The block's row consists of aligned vectors, which are its body, and a few edge elements at
// either end. A thread has at most one edge element.
template <int Type> struct Row {
    static constexpr uint32_t depth = 4;
    static constexpr int bytes = type_bytes<Type>;
    static constexpr int width = NORM_VECTOR_BYTES / bytes;
    uint32_t kept, vectors;
    size_t body, edge; // These are offsets from the start of a matrix, in bytes.
    bool has_edge;

    DEVICE explicit Row(const NormGeometry &geometry) : kept(geometry.kept) {
        size_t start = static_cast<size_t>(blockIdx.x) * geometry.columns;
        uint32_t head = -start % width;
        vectors = (geometry.columns - head) / width;
        uint32_t column = threadIdx.x + (threadIdx.x < head ? 0 : vectors * width);
        has_edge = column < geometry.columns;
        body = (start + head) * bytes;
        edge = (start + column) * bytes;
    }
    DEVICE float load_edge(const char *matrix, float absent) const {
        return has_edge ? unpack<Type, 1>(load_bytes<bytes>(matrix + edge)).at[0] : absent;
    }
    DEVICE size_t offset(uint32_t i) const {
        return body + static_cast<size_t>(i) * NORM_VECTOR_BYTES;
    }
    DEVICE Vector load(const char *address, uint32_t i) const {
        return load_or_zero<NORM_VECTOR_BYTES>(address, i < vectors);
    }
    DEVICE char *slot(uint32_t i) const {
        return dynamic_shared() + NORM_SUM_BYTES + i * NORM_VECTOR_BYTES;
    }

    // Calls `see` with each of the thread's vectors, and keeps those that fit in shared memory. A
    // thread later reads back only what it kept itself, so no barrier is needed.
    template <class See> DEVICE void first_pass(const char *matrix, See see) const {
        for (uint32_t first = threadIdx.x; first < vectors; first += depth * blockDim.x) {
            Vector loaded[depth];
#pragma unroll
            for (uint32_t d = 0; d < depth; d++)
                loaded[d] = load(matrix + offset(first + d * blockDim.x), first + d * blockDim.x);
#pragma unroll
            for (uint32_t d = 0; d < depth; d++) {
                uint32_t i = first + d * blockDim.x;
                if (i < kept)
                    store_bytes<NORM_VECTOR_BYTES>(slot(i), loaded[d]);
                if (i < vectors)
                    see(unpack<Type, width>(loaded[d]));
            }
        }
    }

    // Stores map(element of `matrix`, element of `other`). It runs backwards, so that what was not
    // kept is read again while the cache still has it.
    template <bool HasOther, class Map>
    DEVICE void second_pass(const char *matrix, const char *other, char *result, Map map) const {
        uint32_t span = depth * blockDim.x;
        for (uint32_t step = (vectors + span - 1) / span; step-- > 0;) {
            Vector loaded[depth];
            Vector others[depth] = {};
#pragma unroll
            for (uint32_t d = 0; d < depth; d++) {
                uint32_t i = step * span + d * blockDim.x + threadIdx.x;
                if constexpr (HasOther)
                    others[d] = load(other + offset(i), i);
                loaded[d] = load(i < kept ? slot(i) : matrix + offset(i), i);
            }
#pragma unroll
            for (uint32_t d = 0; d < depth; d++) {
                uint32_t i = step * span + d * blockDim.x + threadIdx.x;
                Floats<width> values = unpack<Type, width>(loaded[d]);
#pragma unroll
                for (int j = 0; j < width; j++)
                    values.at[j] = map(values.at[j], unpack<Type, width>(others[d]).at[j]);
                if (i < vectors)
                    store_floats<Type, width>(result + offset(i), values.at);
            }
        }
        float last = map(load_edge(matrix, 0), HasOther ? load_edge(other, 0) : 0);
        if (has_edge)
            store_floats<Type, 1>(result + edge, &last);
    }
};

// Each thread keeps its sum of exponentials relative to the largest value that it has seen.
template <int Type> DEVICE void log_softmax_forward(const NormParams &params) {
    constexpr int width = Row<Type>::width;
    const NormArguments &arguments = params.arguments;
    Row<Type> row(params.geometry);
    float edge = row.load_edge(arguments.input, -INFINITY);
    float largest = fmaxf(edge, -FLT_MAX);
    float sum = expf(edge - largest);
    row.first_pass(arguments.input, [&](const Floats<width> &values) {
        float before = largest;
#pragma unroll
        for (float value : values.at)
            largest = fmaxf(largest, value);
        sum = sum * exponential<Type>(before - largest) +
              pairwise_sum<width>([&](int j) { return exponential<Type>(values.at[j] - largest); });
    });
    float peak = over_group(largest, blockDim.x, 0, [](float a, float b) { return fmaxf(a, b); });
    float logarithm = logf(group_sum(sum * expf(largest - peak), blockDim.x, 1));
    row.template second_pass<false>(arguments.input, nullptr, arguments.result,
                                    [&](float value, float) { return value - peak - logarithm; });
}

template <int Type> DEVICE void log_softmax_backward(const NormParams &params) {
    constexpr int width = Row<Type>::width;
    const NormArguments &arguments = params.arguments;
    Row<Type> row(params.geometry);
    float sum = row.load_edge(arguments.gradient, 0);
    row.first_pass(arguments.gradient, [&](const Floats<width> &values) {
        sum += pairwise_sum<width>([&](int j) { return values.at[j]; });
    });
    sum = group_sum(sum, blockDim.x, 0);
    row.template second_pass<true>(
        arguments.gradient, arguments.input, arguments.result,
        [&](float gradient, float output) { return gradient - exponential<Type>(output) * sum; });
}

#define DEFINE(name, function, ...)                                                                \
    KERNEL(name, NormParams, SOFTMAX_MAX_THREADS) {                                                \
        wait_for_earlier_work();                                                                   \
        function<__VA_ARGS__>(params);                                                             \
    }
SOFTMAX_KERNELS(DEFINE)
