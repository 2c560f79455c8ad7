// These kernels multiply tiny and skinny matrices. A thread takes a few results, whose rows lie
// apart so that neighbouring threads write neighbouring bytes:
//
//   row 0   | t0 t0 t0 t0 | t1 t1 t1 t1 |
//   row 1   | t2 t2 t2 t2 | t3 t3 t3 t3 |
//   row 2   | t0 t0 t0 t0 | t1 t1 t1 t1 |
//
// It reads their operands from the block's stage, or else where they lie, through the L1 cache.
#include "kernels/matmul/product.cuh"

// `Offset` is as wide as the addresses are.
template <int Rows, int Columns, int Type, class Offset, bool IsAVector, bool IsBVector>
struct Tile {
    static constexpr int bytes = type_bytes<Type>;
    const ProductGeometry &geometry;
    const char *rows[Rows], *columns[Columns];
    float sums[Rows][Columns] = {};

    template <int Steps, bool IsVector>
    DEVICE static Floats<Steps> read(const char *&address, Offset step) {
        Floats<Steps> values;
        if constexpr (IsVector)
            values = unpack<Type, Steps>(load_bytes<Steps * bytes>(address));
        else
#pragma unroll
            for (uint32_t i = 0; i < Steps; i++)
                values.at[i] = load_float<Type>(address + i * step);
        address += Steps * step;
        return values;
    }

    template <int Steps> DEVICE void add() {
        Floats<Steps> a[Rows], b[Columns];
#pragma unroll
        for (int r = 0; r < Rows; r++)
            a[r] = read<Steps, IsAVector>(rows[r], geometry.a.k);
#pragma unroll
        for (int c = 0; c < Columns; c++)
            b[c] = read<Steps, IsBVector>(columns[c], geometry.b.k);
#pragma unroll
        for (int i = 0; i < Steps * Rows * Columns; i++) {
            int step = i / (Rows * Columns), r = i / Columns % Rows, c = i % Columns;
            sums[r][c] = __fmaf_rn(a[r].at[step], b[c].at[step], sums[r][c]);
        }
    }

    DEVICE void multiply(const ProductParams &params, const Matrices &matrices, uint32_t batch) {
        uint32_t column = split_off(batch, geometry.column_tiles) * Columns;
        uint32_t row = split_off(batch, geometry.row_tiles), row_step = geometry.row_tiles.divisor;
        auto at = [&](const ProductMatrix &matrix, uint32_t side) {
            return batch * static_cast<Offset>(matrix.batch) + Offset{side} * matrix.side;
        };
        float bias[Columns];
#pragma unroll
        for (uint32_t r = 0; r < Rows; r++)
            rows[r] = matrices.a + at(geometry.a, min(row + r * row_step, matrices.rows - 1));
#pragma unroll
        for (uint32_t c = 0; c < Columns; c++) {
            columns[c] = matrices.b + at(geometry.b, min(column + c, geometry.n - 1));
            bias[c] = bias_at<Type>(params, column + c);
        }
        uint32_t left = geometry.k;
#pragma unroll 1
        for (; left >= 4; left -= 4)
            add<4>();
        if constexpr (!IsAVector && !IsBVector) {
            if (left & 2)
                add<2>();
            if (left & 1)
                add<1>();
        }
        auto finish_rows = [&](bool is_aligned) {
#pragma unroll
            for (uint32_t r = 0; r < Rows; r++, row += row_step)
                finish<Type, Columns>(
                    params, matrices.d + at(geometry.d, row) + Offset{column} * bytes, sums[r],
                    bias, opaque(row < matrices.rows ? columns_from(geometry, column) : 0), 0,
                    is_aligned);
        };
        if (Columns == 1 || geometry.d.unit >= Columns * bytes)
            finish_rows(true);
        else
            finish_rows(false);
    }
};

// The thread takes the tile `first`, and every `step`-th after it.
template <int Rows, int Columns, int Type, class Offset>
DEVICE void multiply_tiles(const ProductParams &params, const Matrices &matrices, uint32_t first,
                           uint32_t step) {
    const ProductGeometry &geometry = params.geometry;
    uint32_t tiles = matrices.batches * geometry.row_tiles.divisor * geometry.column_tiles.divisor;
    with_vectors<Type>(geometry, [&](auto a, auto b) {
#pragma unroll 1
        for (uint32_t tile = first; tile < tiles; tile += step)
            Tile<Rows, Columns, Type, Offset, decltype(a)::value, decltype(b)::value>{geometry}
                .multiply(params, matrices, tile);
    });
}

template <int Rows, int Columns, int Type> DEVICE void in_place(const ProductParams &params) {
    const ProductArguments &given = params.arguments;
    multiply_tiles<Rows, Columns, Type, uint64_t>(
        params, {given.a, given.b, given.d, params.geometry.batches, params.geometry.m},
        blockIdx.x * blockDim.x + threadIdx.x, INT32_MAX);
}

template <int Rows, int Columns, int Type> DEVICE void staged(const ProductParams &params) {
    with_stage<Type>(params, [&](const Matrices &matrices) {
        multiply_tiles<Rows, Columns, Type, uint32_t>(params, matrices, threadIdx.x, blockDim.x);
    });
}

#define DEFINE(...) DEFINE_PRODUCT_KERNEL(3, __VA_ARGS__)
PRODUCT_THREAD_KERNELS(DEFINE)
