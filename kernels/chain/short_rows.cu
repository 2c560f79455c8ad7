// This kernel takes the sum, mean or softmax of rows that are too short or too ragged
// to be loaded as vectors one by one. A block moves its rows as one stretch of vectors, and a few
// threads then work on each row in shared memory. With vectors of four and rows of six:
//
//   loaded and stored by   | t0 t0 t0 t0 t1 t1 | t1 t1 t2 t2 t2 t2 |
//   worked on by           | t0 t1 t0 t1 t0 t1 | t2 t3 t2 t3 t2 t3 |
//
// Each of a row's threads plays several of the vendor's lanes, so sums keep the vendor's order.
#include "kernels/chain/short_rows.h"
#include "kernels/common/floats.cuh"
#include "kernels/common/functions.h"

constexpr int loads_in_flight = 4;

// A stretch is the block's rows.
struct Stretch {
    const ShortRowsGeometry &geometry;
    uint32_t first_row, rows;
    float *floats;

    DEVICE explicit Stretch(const ShortRowsGeometry &given)
        : geometry(given), first_row(blockIdx.x * given.block_rows),
          rows(min(given.block_rows, given.rows - first_row)),
          floats(reinterpret_cast<float *>(dynamic_shared())) {}

    DEVICE uint32_t elements() const {
        return rows * geometry.columns.divisor;
    }

    template <int Type> DEVICE size_t offset(uint32_t element) const {
        return (size_t{first_row} * geometry.columns.divisor + element) * type_bytes<Type>;
    }

    // Rows are padded only if they are whole vectors, so a vector's floats lie side by side.
    template <int Count> DEVICE Floats<Count> &at(uint32_t element) const {
        uint32_t padding = divide(element, geometry.columns) * geometry.padding;
        return *reinterpret_cast<Floats<Count> *>(floats + element + padding);
    }

    template <int Type> DEVICE void load(const char *input) const {
        constexpr int width = sizeof(Vector) / type_bytes<Type>;
        constexpr uint32_t step = SHORT_ROWS_THREADS * width;
        uint32_t end = elements() - elements() % width;
#pragma unroll 1
        for (uint32_t first = threadIdx.x * width; first < end; first += loads_in_flight * step) {
            Vector vectors[loads_in_flight];
#pragma unroll
            for (int i = 0; i < loads_in_flight; i++)
                vectors[i] = load_or_zero<sizeof(Vector)>(input + offset<Type>(first + i * step),
                                                          first + i * step < end);
#pragma unroll
            for (int i = 0; i < loads_in_flight; i++)
                if (first + i * step < end)
                    at<width>(first + i * step) = unpack<Type, width>(vectors[i]);
        }
        if (uint32_t last = end + threadIdx.x; last < elements())
            at<1>(last) = unpack<Type, 1>(load_bytes<type_bytes<Type>>(input + offset<Type>(last)));
    }

    template <int Type> DEVICE void store(char *output) const {
        constexpr int width = sizeof(Vector) / type_bytes<Type>;
        uint32_t end = elements() - elements() % width;
#pragma unroll 2
        for (uint32_t first = threadIdx.x * width; first < end;
             first += SHORT_ROWS_THREADS * width) {
            Floats<width> values = at<width>(first);
            store_floats<Type, width>(output + offset<Type>(first), values.at);
        }
        if (uint32_t last = end + threadIdx.x; last < elements())
            store_floats<Type, 1>(output + offset<Type>(last), at<1>(last).at);
    }
};

// This is one thread's share of a row. A row past the block's end has no columns.
struct RowShare {
    const ShortRowsGeometry &geometry;
    float *row;
    uint32_t columns, sharer;

    template <class Visit> DEVICE void for_each(Visit visit) const {
#pragma unroll 4
        for (uint32_t i = sharer; i < columns; i += geometry.sharers)
            visit(row[i]);
    }

    // A tree that joins neighbouring lanes first is played by a single thread.
    template <int Lanes> DEVICE float own_sum() const {
        auto of_lane = [&](uint32_t own) {
            float sum = 0;
#pragma unroll 1
            for (uint32_t i = sharer + own * geometry.sharers; i < columns;
                 i += Lanes * geometry.sharers)
                sum += row[i];
            return sum;
        };
        if (geometry.order.joins_neighbours)
            return pairwise_sum<Lanes>(of_lane);
        return join_sets<Lanes>(of_lane, [](float a, float b) { return a + b; });
    }

    template <int MostLanes = warp_threads> DEVICE float own_sum_of(uint32_t lanes) const {
        if constexpr (MostLanes > 1)
            if (lanes < MostLanes)
                return own_sum_of<MostLanes / 2>(lanes);
        return own_sum<MostLanes>();
    }

    DEVICE float sum() const {
        float own = own_sum_of((1U << geometry.order.lanes) / geometry.sharers);
        return group_sum(own, geometry.sharers, 0);
    }

    DEVICE float maximum() const {
        float most = -INFINITY;
        for_each([&](float value) { most = fmaxf(most, value); });
        return over_group(most, geometry.sharers, 0, [](float a, float b) { return fmaxf(a, b); });
    }
};

DEVICE void store_total(const ShortRowsParams &params, size_t row, float total) {
    if (params.geometry.output_type == DTYPE_F32)
        store_floats<DTYPE_F32, 1>(params.output + row * sizeof(float), &total);
    else if (params.geometry.output_type == DTYPE_BF16)
        store_floats<DTYPE_BF16, 1>(params.output + row * sizeof(uint16_t), &total);
    else
        store_floats<DTYPE_F16, 1>(params.output + row * sizeof(uint16_t), &total);
}

DEVICE void work_on_row(const ShortRowsParams &params, const Stretch &stretch, uint32_t row) {
    const ShortRowsGeometry &geometry = params.geometry;
    uint32_t columns = geometry.columns.divisor;
    RowShare share = {geometry, stretch.floats + row * (columns + geometry.padding),
                      row < stretch.rows ? columns : 0, threadIdx.x & (geometry.sharers - 1)};
    bool is_softmax = geometry.function == FUNCTION_SOFTMAX;
    if (is_softmax) {
        float most = share.maximum();
        share.for_each([&](float &value) { value = expf(__fadd_rn(value, -most)); });
    }
    float sum = share.sum();
    if (is_softmax)
        share.for_each([&](float &value) { value = __fdiv_rn(value, sum); });
    else if (share.columns && share.sharer == 0)
        store_total(params, size_t{stretch.first_row} + row,
                    geometry.function == FUNCTION_MEAN ? __fmul_rn(sum, params.factor) : sum);
}

KERNEL(short_rows, ShortRowsParams, SHORT_ROWS_THREADS) {
    const ShortRowsGeometry &geometry = params.geometry;
    Stretch stretch(geometry);
    if (geometry.input_type == DTYPE_F32)
        stretch.load<DTYPE_F32>(params.input);
    else if (geometry.input_type == DTYPE_BF16)
        stretch.load<DTYPE_BF16>(params.input);
    else
        stretch.load<DTYPE_F16>(params.input);
    __syncthreads();
    uint32_t round_rows = SHORT_ROWS_THREADS / geometry.sharers;
#pragma unroll 1
    for (uint32_t first = 0, own = threadIdx.x / geometry.sharers; first < stretch.rows;
         first += round_rows)
        work_on_row(params, stretch, first + own);
    if (geometry.function != FUNCTION_SOFTMAX)
        return;
    __syncthreads();
    if (geometry.output_type == DTYPE_F32)
        stretch.store<DTYPE_F32>(params.output);
    else if (geometry.output_type == DTYPE_BF16)
        stretch.store<DTYPE_BF16>(params.output);
    else
        stretch.store<DTYPE_F16>(params.output);
}
