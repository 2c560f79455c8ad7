// These kernels multiply staged matrices of 16 bits on the tensor cores, a tile for each warp. A
// lane reads its operands itself, so they need no alignment. It has every eighth row and column,
// and four neighbouring steps of each sixteen along k:
//
//   k          0 to 3   4 to 7   8 to 11   12 to 15
//   row 0    |   t0   |   t1   |    t2   |    t3    |
//   row 1    |   t4   |   t5   |    t6   |    t7    |
//
// The hardware numbers those steps otherwise, but does so for A and B alike.
#include "kernels/matmul/product.cuh"

constexpr uint32_t half_bytes = 2, step_k = 16, lane_k = 4, group_sides = 8;

// These are a lane's four steps from `first` on. Any past the end are read from before it, and
// cleared.
template <bool IsVector, bool IsWhole> struct Steps {
    uint32_t offsets[lane_k];
    uint2 kept;

    DEVICE Steps(uint32_t first, uint32_t end, uint32_t stride) {
#pragma unroll
        for (uint32_t i = 0; i < lane_k; i++)
            offsets[i] =
                (IsWhole || first + i < end ? first + i : 0) * (IsVector ? half_bytes : stride);
        auto bits = [&](uint32_t k) {
            return IsWhole || k + 1 < end ? ~0U : k < end ? 0xffffU : 0;
        };
        kept = {bits(first), bits(first + 2)};
    }

    DEVICE uint2 read(const char *side) const {
        auto step = [&](int i) { return load_bytes<half_bytes>(side + offsets[i]).word[0]; };
        Vector all = IsVector ? load_bytes<lane_k * half_bytes>(side + offsets[0])
                              : Vector{{step(0) + (step(1) << 16), step(2) + (step(3) << 16)}};
        return {all.word[0] & kept.x, all.word[1] & kept.y};
    }
};

template <int Rows, int Columns, int Type, bool IsAVector, bool IsBVector>
DEVICE void multiply_tile(const ProductParams &params, const Matrices &matrices, uint32_t batch) {
    constexpr uint32_t rows = Rows / group_sides, columns = Columns / group_sides;
    const ProductGeometry &geometry = params.geometry;
    uint32_t first_column = split_off(batch, geometry.column_tiles) * Columns;
    uint32_t side = threadIdx.x % warp_threads / 4, first_k = threadIdx.x % 4 * lane_k;
    uint32_t row = split_off(batch, geometry.row_tiles) * Rows + side;
    auto at = [&](const ProductMatrix &matrix, uint32_t place) {
        return batch * static_cast<uint32_t>(matrix.batch) + place * matrix.side;
    };
    const char *rows_of_a[rows], *columns_of_b[columns];
#pragma unroll
    for (uint32_t r = 0; r < rows; r++)
        rows_of_a[r] = opaque_shared(matrices.a +
                                     at(geometry.a, min(row + r * group_sides, matrices.rows - 1)));
#pragma unroll
    for (uint32_t c = 0; c < columns; c++)
        columns_of_b[c] =
            opaque_shared(matrices.b + at(geometry.b, min(first_column + side + c * group_sides,
                                                          geometry.n - 1)));
    float sums[rows / 2][columns][4] = {};
    auto add_step = [&](uint32_t k, auto is_whole) {
        Steps<IsAVector, decltype(is_whole)::value> of_a(k, geometry.k, geometry.a.k);
        Steps<IsBVector, decltype(is_whole)::value> of_b(k, geometry.k, geometry.b.k);
        uint2 a[rows], b[columns];
#pragma unroll
        for (uint32_t r = 0; r < rows; r++)
            a[r] = of_a.read(rows_of_a[r]);
#pragma unroll
        for (uint32_t c = 0; c < columns; c++)
            b[c] = of_b.read(columns_of_b[c]);
#pragma unroll
        for (uint32_t i = 0; i < rows / 2 * columns; i++) {
            uint32_t r = i / columns * 2, c = i % columns;
            multiply_matrices<Type>({a[r].x, a[r + 1].x, a[r].y, a[r + 1].y}, b[c].x, b[c].y,
                                    sums[r / 2][c]);
        }
    };
    uint32_t done = 0;
#pragma unroll 1
    for (; done + step_k <= geometry.k; done += step_k)
        add_step(done + first_k, Constant<true>{});
    if (done < geometry.k)
        add_step(done + first_k, Constant<false>{});

    uint32_t column = first_column + threadIdx.x % 4 * 2, inside = columns_from(geometry, column);
    float bias[columns][2];
#pragma unroll
    for (uint32_t i = 0; i < 2 * columns; i++)
        bias[i / 2][i % 2] = -0.0F;
    if (params.arguments.bias)
#pragma unroll
        for (uint32_t i = 0; i < 2 * columns; i++)
            bias[i / 2][i % 2] = bias_at<Type>(params, column + i / 2 * group_sides + i % 2);
    auto finish_all = [&](bool is_aligned) {
#pragma unroll
        for (uint32_t r = 0; r < rows; r++, row += group_sides) {
            uint32_t existing = opaque(row < matrices.rows ? inside : 0);
            char *address = matrices.d + at(geometry.d, row) + column * half_bytes;
#pragma unroll
            for (uint32_t c = 0; c < columns; c++)
                finish<Type, 2>(params, address + c * group_sides * half_bytes,
                                &sums[r / 2][c][r % 2 * 2], bias[c], existing, c * group_sides,
                                is_aligned);
        }
    };
    if (geometry.d.unit > half_bytes)
        finish_all(true);
    else
        finish_all(false);
}

template <int Rows, int Columns, int Type> DEVICE void by_warps(const ProductParams &params) {
    const ProductGeometry &geometry = params.geometry;
    with_stage<Type>(params, [&](const Matrices &matrices) {
        uint32_t tiles =
            matrices.batches * geometry.row_tiles.divisor * geometry.column_tiles.divisor;
        with_vectors<Type>(geometry, [&](auto a, auto b) {
#pragma unroll 1
            for (uint32_t tile = threadIdx.x / warp_threads; tile < tiles;
                 tile += blockDim.x / warp_threads)
                multiply_tile<Rows, Columns, Type, decltype(a)::value, decltype(b)::value>(
                    params, matrices, tile);
        });
    });
}

#define DEFINE(...) DEFINE_PRODUCT_KERNEL(3, __VA_ARGS__)
PRODUCT_WARP_KERNELS(DEFINE)
