// These kernels multiply matrices that are too small or too ill aligned for the vendor's tiles.
//
// For tiny and skinny ones, a thread takes a few results and reads their operands through the L1
// cache. Its rows lie apart, so that neighbouring threads write neighbouring bytes:
//
//   row 0   | t0 t0 t0 t0 | t1 t1 t1 t1 |
//   row 1   | t2 t2 t2 t2 | t3 t3 t3 t3 |
//   row 2   | t0 t0 t0 t0 | t1 t1 t1 t1 |
//
// For larger ones of 16 bits, a block copies tiles into aligned shared memory, in whatever units
// their addresses allow, and each of its warps multiplies a quarter on the tensor cores.
#include "kernels/common/floats.cuh"
#include "kernels/matmul/product.h"

// Stores `Count` neighbouring results in one access.
template <int Type, int Count>
DEVICE void finish(const ProductParams &params, uint64_t batch, uint64_t row, uint32_t column,
                   const float *sums) {
    constexpr uint64_t bytes = type_bytes<Type>;
    const ProductArguments &arguments = params.arguments;
    const ProductMatrix &d = params.geometry.d;
    float results[Count];
#pragma unroll
    for (int i = 0; i < Count; i++)
        results[i] = arguments.alpha * sums[i];
    if (arguments.bias)
#pragma unroll
        for (int i = 0; i < Count; i++)
            results[i] += load_float<Type>(arguments.bias + (column + i) * bytes);
    store_floats<Type, Count>(arguments.d + batch * d.batch + row * d.side + column * bytes,
                              results);
}

// Loads four steps along k of one row of A, or of one column of B. Those past the end are zero.
template <int Type, bool IsVector>
DEVICE Floats<4> load_along_k(const char *address, const ProductMatrix &matrix, uint32_t left) {
    constexpr int bytes = type_bytes<Type>;
    Floats<4> values;
    if constexpr (IsVector)
        values = unpack<Type, 4>(load_bytes<4 * bytes>(address));
    else
#pragma unroll
        for (uint32_t i = 0; i < 4; i++)
            values.at[i] = load_float<Type>(address + uint64_t{i} * matrix.k, i < left);
    return values;
}

template <int Rows, int Columns, int Type, bool IsAVector, bool IsBVector>
DEVICE void multiply_alone(const ProductParams &params) {
    const ProductGeometry &geometry = params.geometry;
    uint32_t batch = blockIdx.x * PRODUCT_THREADS + threadIdx.x;
    if (batch >= geometry.tiles)
        return;
    uint32_t column = split_off(batch, geometry.column_tiles) * Columns;
    uint32_t row = split_off(batch, geometry.row_tiles), row_step = geometry.row_tiles.divisor;
    const char *a = params.arguments.a + batch * geometry.a.batch;
    const char *b = params.arguments.b + batch * geometry.b.batch;
    float sums[Rows][Columns] = {};
#pragma unroll 1
    for (uint32_t k = 0; k < geometry.k; k += 4) {
        Floats<4> rows[Rows], columns[Columns];
#pragma unroll
        for (uint32_t r = 0; r < Rows; r++)
            rows[r] = load_along_k<Type, IsAVector>(
                a + uint64_t{min(row + r * row_step, geometry.m - 1)} * geometry.a.side, geometry.a,
                geometry.k - k);
#pragma unroll
        for (uint32_t c = 0; c < Columns; c++)
            columns[c] = load_along_k<Type, IsBVector>(
                b + uint64_t{min(column + c, geometry.n - 1)} * geometry.b.side, geometry.b,
                geometry.k - k);
#pragma unroll
        for (int i = 0; i < 4 * Rows * Columns; i++) {
            int step = i / (Rows * Columns), r = i / Columns % Rows, c = i % Columns;
            sums[r][c] = __fmaf_rn(rows[r].at[step], columns[c].at[step], sums[r][c]);
        }
        a += uint64_t{4} * geometry.a.k;
        b += uint64_t{4} * geometry.b.k;
    }
#pragma unroll
    for (uint32_t r = 0; r < Rows && row < geometry.m; r++, row += row_step) {
        if (geometry.d.unit >= Columns * type_bytes<Type>) {
            finish<Type, Columns>(params, batch, row, column, sums[r]);
            continue;
        }
#pragma unroll
        for (uint32_t c = 0; c < Columns && column + c < geometry.n; c++)
            finish<Type, 1>(params, batch, row, column + c, &sums[r][c]);
    }
}

// The choice is made once, because no load starts before a branch that comes earlier.
template <int Rows, int Columns, int Type> DEVICE void by_threads(const ProductParams &params) {
    auto has_vectors = [](const ProductMatrix &matrix) {
        return matrix.k == type_bytes<Type> && matrix.unit >= 4 * type_bytes<Type>;
    };
    for_constants<0, 4>([&](auto choice) {
        constexpr bool a = decltype(choice)::value / 2, b = decltype(choice)::value % 2;
        if (has_vectors(params.geometry.a) == a && has_vectors(params.geometry.b) == b)
            multiply_alone<Rows, Columns, Type, a, b>(params);
    });
}

constexpr uint32_t side = PRODUCT_BLOCK_SIDE, half_bytes = 2, mma_side = 16;

// Calls body(Constant<unit>) for a unit of 2, 4, 8 or 16 bytes.
template <class Body> DEVICE void with_unit(uint32_t unit, Body body) {
    for_constants<1, 5>([&](auto bits) {
        if (unit == 1U << bits)
            body(Constant<1 << decltype(bits)::value>{});
    });
}

// A tile keeps the orientation that its matrix has in memory.
struct Tile {
    const ProductMatrix &matrix;
    const char *source;
    char *shared;
    uint32_t sides; // The tile has this much of m or n.

    DEVICE bool has_k_inside() const {
        return matrix.k == half_bytes;
    }

    // The tensor cores take k in whole steps, so the rest of the last one is cleared.
    template <int Unit> DEVICE void copy(uint32_t k) const {
        constexpr uint32_t across = side * half_bytes / Unit, down = PRODUCT_THREADS / across;
        constexpr uint32_t in_flight = side / down < 16 ? side / down : 16;
        uint32_t whole_k = (k + mma_side - 1) / mma_side * mma_side;
        uint32_t column = threadIdx.x % across * (Unit / half_bytes), row = threadIdx.x / across;
        if (column >= (has_k_inside() ? whole_k : sides))
            return;
        uint32_t rows = has_k_inside() ? (column < k ? sides : 0) : k;
        uint64_t pitch = has_k_inside() ? matrix.side : matrix.k;
        const char *from = source + row * pitch + column * half_bytes;
        char *to = shared + column * half_bytes;
#pragma unroll 1
        for (; row < (has_k_inside() ? sides : whole_k); row += in_flight * down) {
            Vector units[in_flight] = {};
#pragma unroll
            for (uint32_t i = 0; i < in_flight; i++, from += down * pitch)
                if constexpr (Unit == half_bytes)
                    units[i] = load_or_zero<Unit>(from, row + i * down < rows);
                else if (row + i * down < rows)
                    copy_async<Unit>(to + (row + i * down) * PRODUCT_TILE_PITCH, from);
#pragma unroll
            for (uint32_t i = 0; i < in_flight; i++)
                if (Unit == half_bytes || row + i * down >= rows)
                    store_bytes<Unit>(to + (row + i * down) * PRODUCT_TILE_PITCH, units[i]);
        }
    }

    DEVICE void copy_next(uint32_t k) {
        with_unit(matrix.unit, [&](auto unit) { copy<decltype(unit)::value>(k); });
        source += uint64_t{side} * matrix.k;
    }

    // The words hold the first and second half of the side, for the first and second half of k.
    DEVICE void load(uint32_t first_side, uint32_t first_k, uint32_t (&words)[4]) const {
        uint32_t row = threadIdx.x % 8, at_side = first_side + (threadIdx.x & 8),
                 at_k = first_k + (threadIdx.x & 16) / 2;
        if (has_k_inside())
            load_matrices<false>(shared + (at_side + row) * PRODUCT_TILE_PITCH + at_k * half_bytes,
                                 words);
        else
            load_matrices<true>(shared + (at_k + row) * PRODUCT_TILE_PITCH + at_side * half_bytes,
                                words);
    }
};

template <int Type> DEVICE void by_blocks(const ProductParams &params) {
    constexpr uint32_t sum_pitch = side + 8;
    static_assert(side * sum_pitch * sizeof(float) <= PRODUCT_SHARED_BYTES);
    const ProductGeometry &geometry = params.geometry;
    uint32_t batch = blockIdx.x, first_column = split_off(batch, geometry.column_tiles) * side;
    uint32_t first_row = split_off(batch, geometry.row_tiles) * side;
    Tile a = {geometry.a,
              params.arguments.a + batch * geometry.a.batch + uint64_t{first_row} * geometry.a.side,
              dynamic_shared(), min(geometry.m - first_row, uint32_t{side})};
    Tile b = {geometry.b,
              params.arguments.b + batch * geometry.b.batch +
                  uint64_t{first_column} * geometry.b.side,
              dynamic_shared() + PRODUCT_SHARED_BYTES / 2,
              min(geometry.n - first_column, uint32_t{side})};
    uint32_t warp_row = threadIdx.x / 64 * 32, warp_column = threadIdx.x & 32;
    float sums[2][4][4] = {};
#pragma unroll 1
    for (uint32_t done = 0; done < geometry.k; done += side) {
        uint32_t k = min(geometry.k - done, uint32_t{side});
        a.copy_next(k);
        b.copy_next(k);
        copy_async_wait();
        __syncthreads();
#pragma unroll 1
        for (uint32_t step = 0; step < k; step += mma_side) {
            uint32_t rows[2][4], columns[2][4];
#pragma unroll
            for (uint32_t i = 0; i < 2; i++) {
                a.load(warp_row + i * mma_side, step, rows[i]);
                b.load(warp_column + i * mma_side, step, columns[i]);
            }
#pragma unroll
            for (int i = 0; i < 8; i++)
                multiply_matrices<Type>(rows[i / 4], columns[i / 2 % 2][i % 2],
                                        columns[i / 2 % 2][2 + i % 2], sums[i / 4][i % 4]);
        }
        __syncthreads();
    }

    auto *staged = reinterpret_cast<float *>(dynamic_shared());
    float *own =
        staged + (warp_row + threadIdx.x % 32 / 4) * sum_pitch + warp_column + threadIdx.x % 4 * 2;
#pragma unroll
    for (int i = 0; i < 16; i++) {
        const float *pair = &sums[i / 8][i % 4][i / 4 % 2 * 2];
        *reinterpret_cast<Floats<2> *>(own + i / 4 * 8 * sum_pitch +
                                       i % 4 * 8) = {{pair[0], pair[1]}};
    }
    __syncthreads();
    with_unit(geometry.d.unit, [&](auto unit) {
        constexpr uint32_t width = decltype(unit)::value / half_bytes, across = side / width;
        uint32_t column = threadIdx.x % across * width;
#pragma unroll 4
        for (uint32_t row = threadIdx.x / across; row < a.sides && column < b.sides;
             row += PRODUCT_THREADS / across) {
            Floats<width> values =
                *reinterpret_cast<Floats<width> *>(staged + row * sum_pitch + column);
            finish<Type, width>(params, batch, first_row + row, first_column + column, values.at);
        }
    });
}

#define DEFINE(name, function, ...)                                                                \
    KERNEL(name, ProductParams, PRODUCT_THREADS, 6) {                                              \
        wait_for_earlier_work();                                                                   \
        function<__VA_ARGS__>(params);                                                             \
    }
PRODUCT_KERNELS(DEFINE)
