// These kernels multiply misaligned matrices of 16 bits that are too large to stage whole. A block
// copies tiles into aligned shared memory, in whatever units their addresses allow. While the next
// pair arrives, each of its warps multiplies an eighth on the tensor cores.
#include "kernels/matmul/product.cuh"

constexpr uint32_t side = PRODUCT_TILE_SIDE, depth = PRODUCT_TILE_DEPTH, half_bytes = 2,
                   mma_side = 16;
constexpr uint32_t threads = PRODUCT_MOST_THREADS, warp_rows = 64, warp_columns = 32;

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
    uint32_t sides; // The tile has this much of m or n.

    DEVICE bool has_k_inside() const {
        return matrix.k == half_bytes;
    }

    DEVICE static constexpr uint32_t pitch_of(bool has_k_inside) {
        return (has_k_inside ? depth : side) * half_bytes + PRODUCT_ROW_PADDING;
    }

    // The tensor cores take k in whole steps, so what the matrix lacks is cleared.
    template <int Unit, bool HasKInside> DEVICE void copy(char *shared, uint32_t k) const {
        constexpr uint32_t across = (HasKInside ? depth : side) * half_bytes / Unit,
                           down = threads / across;
        constexpr uint32_t count = (HasKInside ? side : depth) / down, pitch = pitch_of(HasKInside);
        uint32_t column = threadIdx.x % across * (Unit / half_bytes), row = threadIdx.x / across;
        int rows_left = column < (HasKInside ? k : sides)
                            ? static_cast<int>((HasKInside ? sides : k) - row)
                            : 0;
        uint32_t stride = HasKInside ? matrix.side : matrix.k;
        const char *from = source + uint64_t{row} * stride + column * half_bytes;
        char *to = shared + row * pitch + column * half_bytes;
#pragma unroll 8
        for (uint32_t i = 0; i < count; i++) {
            const char *address = from + uint64_t{i * down} * stride;
            bool exists = static_cast<int>(i * down) < rows_left;
            if constexpr (Unit == half_bytes)
                store_bytes<Unit>(to + i * down * pitch, load_or_zero<Unit>(address, exists));
            else
                copy_async_or_clear<Unit>(to + i * down * pitch, address, exists);
        }
    }

    DEVICE void copy_next(char *shared, uint32_t k) {
        with_unit(matrix.unit, [&](auto unit) {
            if (has_k_inside())
                copy<decltype(unit)::value, true>(shared, k);
            else
                copy<decltype(unit)::value, false>(shared, k);
        });
        source += uint64_t{depth} * matrix.k;
    }

    // The words hold the first and second half of the side, for the first and second half of k.
    template <int Count>
    DEVICE void load(const char *shared, uint32_t first_side, uint32_t first_k,
                     uint32_t (&words)[Count][4]) const {
        uint32_t row = threadIdx.x % 8, at_side = first_side + (threadIdx.x & 8),
                 at_k = first_k + (threadIdx.x & 16) / 2;
        if (has_k_inside())
#pragma unroll
            for (uint32_t i = 0; i < Count; i++)
                load_matrices<false>(shared + (at_side + i * mma_side + row) * pitch_of(true) +
                                         at_k * half_bytes,
                                     words[i]);
        else
#pragma unroll
            for (uint32_t i = 0; i < Count; i++)
                load_matrices<true>(shared + (at_k + row) * pitch_of(false) +
                                        (at_side + i * mma_side) * half_bytes,
                                    words[i]);
    }
};

// The results pass through shared memory, so that neighbouring threads write neighbouring bytes.
DEVICE void store_tile(const ProductMatrix &matrix, char *first, uint32_t rows, uint32_t columns) {
    with_unit(matrix.unit, [&](auto unit) {
        constexpr uint32_t bytes = decltype(unit)::value, across = side * half_bytes / bytes;
        uint32_t offset = threadIdx.x % across * bytes;
#pragma unroll 4
        for (uint32_t row = threadIdx.x / across; row < rows && offset < columns * half_bytes;
             row += threads / across)
            store_bytes<bytes>(
                first + uint64_t{row} * matrix.side + offset,
                load_bytes<bytes>(dynamic_shared() + row * Tile::pitch_of(false) + offset));
    });
}

template <int Type> DEVICE void by_blocks(const ProductParams &params) {
    constexpr uint32_t rows = warp_rows / mma_side, columns = warp_columns / 8;
    const ProductGeometry &geometry = params.geometry;
    const ProductArguments &given = params.arguments;
    uint32_t batch = blockIdx.x, first_column = split_off(batch, geometry.column_tiles) * side;
    uint32_t first_row = split_off(batch, geometry.row_tiles) * side;
    auto at = [&](const ProductMatrix &matrix, uint32_t place) {
        return batch * matrix.batch + uint64_t{place} * matrix.side;
    };
    Tile a = {geometry.a, given.a + at(geometry.a, first_row),
              min(geometry.m - first_row, uint32_t{side})};
    Tile b = {geometry.b, given.b + at(geometry.b, first_column),
              min(geometry.n - first_column, uint32_t{side})};
    auto room_of = [](uint32_t k) {
        return dynamic_shared() + k / depth % 2 * 2 * PRODUCT_TILE_BYTES;
    };
    auto copy_from = [&](uint32_t k) {
        a.copy_next(room_of(k), min(geometry.k - k, uint32_t{depth}));
        b.copy_next(room_of(k) + PRODUCT_TILE_BYTES, min(geometry.k - k, uint32_t{depth}));
    };
    uint32_t warp = threadIdx.x / warp_threads;
    uint32_t warp_row = warp / 4 * warp_rows,
             warp_column = (warp + warp / 4 * 2) % 4 * warp_columns;
    bool has_results = warp_row < a.sides && warp_column < b.sides;
    float sums[rows][columns][4] = {};
#pragma unroll 1
    for (uint32_t next = 0; next < geometry.k + depth; next += depth) {
        if (next < geometry.k)
            copy_from(next);
        uint32_t steps = next && has_results ? min(geometry.k + depth - next, uint32_t{depth}) : 0;
#pragma unroll 1
        for (uint32_t step = 0; step < steps; step += mma_side) {
            uint32_t of_a[rows][4], of_b[columns / 2][4];
            a.load(room_of(next + depth), warp_row, step, of_a);
            b.load(room_of(next + depth) + PRODUCT_TILE_BYTES, warp_column, step, of_b);
#pragma unroll
            for (uint32_t i = 0; i < rows * columns; i++)
                multiply_matrices<Type>(of_a[i / columns], of_b[i % columns / 2][i % 2],
                                        of_b[i % columns / 2][2 + i % 2],
                                        sums[i / columns][i % columns]);
        }
        copy_async_wait();
        __syncthreads();
    }

    uint32_t row = warp_row + threadIdx.x % warp_threads / 4,
             column = warp_column + threadIdx.x % 4 * 2;
#pragma unroll
    for (uint32_t c = 0; c < columns && has_results; c++, column += 8) {
        const float bias[] = {bias_at<Type>(params, first_column + column),
                              bias_at<Type>(params, first_column + column + 1)};
#pragma unroll
        for (uint32_t r = 0; r < 2 * rows; r++)
            finish<Type, 2>(params,
                            dynamic_shared() + (row + 8 * r) * Tile::pitch_of(false) +
                                column * half_bytes,
                            &sums[r / 2][c][r % 2 * 2], bias, 1, 0, true);
    }
    __syncthreads();
    store_tile(geometry.d,
               given.d + at(geometry.d, first_row) + uint64_t{first_column} * half_bytes, a.sides,
               b.sides);
}

#define DEFINE(...) DEFINE_PRODUCT_KERNEL(2, __VA_ARGS__)
PRODUCT_TILE_KERNELS(DEFINE)
