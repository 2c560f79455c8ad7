// These kernels take the sum, mean or softmax of rows that are too short or too ragged to be loaded
// as vectors one by one. A block moves its rows as one stretch of vectors, and a few threads then
// work on each row in shared memory. With vectors of four and rows of six:
//
//   loaded and stored by   | t0 t0 t0 t0 t1 t1 | t1 t1 t2 t2 t2 t2 |
//   worked on by           | t0 t1 t0 t1 t0 t1 | t2 t3 t2 t3 t2 t3 |
//
// Each of a row's threads plays several of the vendor's lanes, so sums keep the vendor's order.
#include "kernels/chain/short_rows.h"
#include "kernels/common/floats.cuh"
#include "kernels/common/functions.cuh"

// A stretch is the block's rows of one operand.
template <int Type> struct Stretch {
    static constexpr uint32_t bytes = type_bytes<Type>;
    const ShortRowsGeometry &geometry;
    char *shared;
    uint32_t first_row, rows;

    DEVICE Stretch(const ShortRowsGeometry &given, uint32_t number)
        : geometry(given), shared(dynamic_shared() + number * given.block_rows * given.pitch),
          first_row(blockIdx.x * given.block_rows),
          rows(min(given.block_rows, given.rows - first_row)) {}

    // Only the last block can end within a vector, and only if its rows are not padded.
    template <class Vectors, class Elements>
    DEVICE void move(Vectors move_vector, Elements move_element) const {
        size_t first = size_t{first_row} * geometry.columns * bytes;
        uint32_t end = rows * geometry.columns * bytes;
#pragma unroll 4
        for (uint32_t i = threadIdx.x; i < end / sizeof(Vector); i += SHORT_ROWS_THREADS)
            move_vector(shared + (i + divide(i, geometry.row_vectors)) * sizeof(Vector),
                        first + i * sizeof(Vector));
        if (uint32_t last = end - end % sizeof(Vector) + threadIdx.x * bytes; last < end)
            move_element(shared + last, first + last);
    }

    DEVICE void start_load(const char *input) const {
        move([&](char *own, size_t offset) { copy_async(own, input + offset); },
             [&](char *own, size_t offset) {
                 store_bytes<bytes>(own, load_bytes<bytes>(input + offset));
             });
    }

    DEVICE void store(char *output) const {
        move(
            [&](char *own, size_t offset) {
                store_bytes<sizeof(Vector)>(output + offset, load_bytes<sizeof(Vector)>(own));
            },
            [&](char *own, size_t offset) {
                store_bytes<bytes>(output + offset, load_bytes<bytes>(own));
            });
    }
};

// This is one thread's share of a row: every `sharers`th element. A row past the end has none.
template <int Type, int Sharers> struct RowShare {
    static constexpr uint32_t bytes = type_bytes<Type>;
    char *first;
    uint32_t count;

    DEVICE RowShare(const Stretch<Type> &stretch, uint32_t row) {
        uint32_t sharer = threadIdx.x % Sharers;
        first = stretch.shared + row * stretch.geometry.pitch + sharer * bytes;
        count =
            row < stretch.rows ? (stretch.geometry.columns + Sharers - 1 - sharer) / Sharers : 0;
    }

    DEVICE float get(uint32_t i, float absent) const {
        return i < count ? unpack<Type, 1>(load_bytes<bytes>(first + i * Sharers * bytes)).at[0]
                         : absent;
    }

    DEVICE void set(uint32_t i, float value) const {
        if (i < count)
            store_floats<Type, 1>(first + i * Sharers * bytes, &value);
    }

    // The thread plays `Lanes` lanes, which take term(i) in turn. A tree that joins neighbouring
    // lanes first is played by a single thread.
    template <int Lanes, int Terms, class Term>
    DEVICE static float sum(bool joins_neighbours, Term term) {
        float lanes[Lanes] = {};
#pragma unroll
        for (int i = 0; i < Lanes * Terms; i++)
            lanes[i % Lanes] += term(i);
        auto of_lane = [&](int lane) { return lanes[lane]; };
        if (Sharers == 1 && joins_neighbours)
            return pairwise_sum<Lanes>(of_lane);
        return group_sum(join_sets<Lanes>(of_lane, [](float a, float b) { return a + b; }), Sharers,
                         0);
    }
};

// Calls body(Constant<2 to the power of `bits`>), which is at most Most.
template <int Most, class Body> DEVICE void with_power(uint32_t bits, Body body) {
    if constexpr (Most > 1)
        if (1U << bits < Most)
            return with_power<Most / 2>(bits, body);
    body(Constant<Most>{});
}

DEVICE void store_total(const ShortRowsParams &params, size_t row, float total) {
    if (params.geometry.function == FUNCTION_MEAN)
        total = __fmul_rn(total, params.factor);
    if (params.geometry.output_type == DTYPE_F32)
        store_floats<DTYPE_F32, 1>(params.output + row * sizeof(float), &total);
    else if (params.geometry.output_type == DTYPE_BF16)
        store_floats<DTYPE_BF16, 1>(params.output + row * sizeof(uint16_t), &total);
    else
        store_floats<DTYPE_F16, 1>(params.output + row * sizeof(uint16_t), &total);
}

// The vendor takes the most lanes that the row fills, up to a warp.
template <int Type, int Sharers, int Lanes>
DEVICE void sum_rows(const ShortRowsParams &params, const Stretch<Type> &stretch) {
    constexpr int terms = Lanes * Sharers < warp_threads ? 2 : SHORT_ROWS_LANE_TERMS;
#pragma unroll 1
    for (uint32_t first = 0; first < stretch.rows; first += SHORT_ROWS_THREADS / Sharers) {
        uint32_t row = first + threadIdx.x / Sharers;
        RowShare<Type, Sharers> share(stretch, row);
        float total = share.template sum<Lanes, terms>(params.geometry.order.joins_neighbours,
                                                       [&](int i) { return share.get(i, 0); });
        if (share.count && threadIdx.x % Sharers == 0)
            store_total(params, size_t{stretch.first_row} + row, total);
    }
}

template <int Type> DEVICE void short_sum(const ShortRowsParams &params) {
    constexpr int most_sharers = 4;
    Stretch<Type> stretch(params.geometry, 0);
    stretch.start_load(params.input);
    copy_async_wait();
    __syncthreads();
    uint32_t lane_bits = params.geometry.order.lanes - params.geometry.sharer_bits;
    if (params.geometry.sharer_bits)
        with_power<warp_threads / most_sharers>(
            lane_bits, [&](auto lanes) { sum_rows<Type, most_sharers, lanes>(params, stretch); });
    else
        with_power<warp_threads>(lane_bits,
                                 [&](auto lanes) { sum_rows<Type, 1, lanes>(params, stretch); });
}

// Calls body(i) for a thread's elements, in groups of four, and skips the groups that no thread
// has.
template <class Body> DEVICE void for_held(uint32_t most, Body body) {
    constexpr uint32_t group = 4;
#pragma unroll
    for (uint32_t first = 0; first < SHORT_ROWS_HELD; first += group)
        if (first < most) {
#pragma unroll
            for (uint32_t i = first; i < first + group; i++)
                body(i);
        }
}

// The vendor gives a softmax a warp of lanes. Those that a shorter row lacks would add zeros.
template <int Type, int Sharers> struct Softmax {
    using Share = RowShare<Type, Sharers>;
    Share share;
    uint32_t most;
    float values[SHORT_ROWS_HELD] = {};

    DEVICE explicit Softmax(const Stretch<Type> &stretch)
        : share(stretch, threadIdx.x / Sharers),
          most((stretch.geometry.columns + Sharers - 1) / Sharers) {}

    DEVICE float total() const {
        return Share::template sum<warp_threads / Sharers, Sharers>(
            false, [&](int i) { return values[i]; });
    }

    // A quotient's usual path is right unless the dividend is tiny, since the divisor is near 1.
    DEVICE void divide_by(float sum, float least_power) {
        constexpr float least_safe_power = -41;
        if (!(least_power >= least_safe_power))
            return for_held(
                most, [&](uint32_t i) { share.set(i, functions::divide_any(values[i], sum)); });
        float rough = rough_reciprocal(sum);
        float each = __fmaf_rn(rough, __fmaf_rn(-sum, rough, 1), rough);
        for_held(most, [&](uint32_t i) {
            float quotient = __fmul_rn(values[i], each);
            share.set(i, __fmaf_rn(each, __fmaf_rn(-sum, quotient, values[i]), quotient));
        });
    }

    DEVICE void forward(bool is_log) {
        constexpr float vanishing_power = -105; // Below this, the exponential is zero.
        float largest = -INFINITY;
        for_held(most, [&](uint32_t i) {
            largest = fmaxf(largest, values[i] = share.get(i, -INFINITY));
        });
        largest = over_group(largest, Sharers, 0, [](float a, float b) { return fmaxf(a, b); });
        float least = 0;
        for_held(most, [&](uint32_t i) {
            float power = __fadd_rn(values[i], -largest);
            least = power > vanishing_power ? fminf(least, power) : least;
            values[i] = expf(power);
        });
        float sum = total();
        if (!is_log)
            return divide_by(sum, least);
        float logarithm = logf(sum);
        for_held(most, [&](uint32_t i) {
            share.set(i, __fadd_rn(__fadd_rn(share.get(i, 0), -largest), -logarithm));
        });
    }

    DEVICE void backward(const Stretch<Type> &results, bool is_log) {
        Share result(results, threadIdx.x / Sharers);
        for_held(most, [&](uint32_t i) { values[i] = share.get(i, 0); });
        float sum = total();
        if (is_log)
            return for_held(most, [&](uint32_t i) {
                share.set(i, __fmaf_rn(-sum, expf(result.get(i, 0)), values[i]));
            });
        for_held(most,
                 [&](uint32_t i) { share.set(i, __fmaf_rn(-sum, result.get(i, 0), values[i])); });
    }
};

template <int Type> DEVICE void short_softmax(const ShortRowsParams &params) {
    const ShortRowsGeometry &geometry = params.geometry;
    Stretch<Type> stretch(geometry, 0);
    Stretch<Type> results(geometry, 1);
    bool is_backward = geometry.function >= FUNCTION_SOFTMAX_BACKWARD;
    stretch.start_load(params.input);
    if (is_backward)
        results.start_load(params.second_input);
    copy_async_wait();
    __syncthreads();
    with_power<warp_threads>(geometry.sharer_bits, [&](auto sharers) {
        Softmax<Type, sharers> softmax(stretch);
        if (is_backward)
            softmax.backward(results, geometry.function == FUNCTION_LOG_SOFTMAX_BACKWARD);
        else
            softmax.forward(geometry.function == FUNCTION_LOG_SOFTMAX);
    });
    __syncthreads();
    stretch.store(params.output);
}

#define DEFINE(name, function, Type)                                                               \
    KERNEL(name, ShortRowsParams, SHORT_ROWS_THREADS, 4) {                                         \
        wait_for_earlier_work();                                                                   \
        function<Type>(params);                                                                    \
    }
SHORT_ROWS_KERNELS(DEFINE)
