// These kernels compute any depthwise convolution and its two gradients, a piece of a row of taps
// at a time. A thread takes a tile of two columns, and loads each element under it once for each
// piece:
//
//   tiles   | t0 t0 | t1 t1 |        t1's patch for 4 taps      . | x x | . .
//           | t0 t0 | t1 t1 |                                   . | x x | . .
//
// Neighbouring patches overlap, and the L1 cache serves that. Forward and for the input's gradient,
// taps are added in PyTorch's order and those on the padding are left out, so the bits are its own.
#include "kernels/common/floats.cuh"
#include "kernels/conv/depthwise.h"

template <int Pass, int Taps, int Stride, int Type> struct Tile {
    static constexpr bool is_transposed = Pass == CONV_INPUT_GRADIENT;
    static constexpr int rows = CONV_PIECE_ROWS, columns = CONV_PIECE_COLUMNS;
    static constexpr int bytes = type_bytes<Type>;

    const PieceGeometry &geometry;
    Extent taps;
    uint32_t plane;
    Extent corner;

    DEVICE Tile(const ConvGeometry &all, uint32_t number)
        : geometry(all.in_pieces), taps(all.taps), plane(number) {
        corner.width = static_cast<int>(split_off(plane, all.column_tiles)) * columns +
                       (is_transposed ? all.origin.width : 0);
        corner.height = static_cast<int>(split_off(plane, geometry.row_tiles)) * rows;
    }

    DEVICE Extent start_of(int row) const {
        return {corner.height + row * geometry.row_step.height,
                corner.width + row * geometry.row_step.width};
    }

    DEVICE static bool is_within(int place, int size) {
        return static_cast<uint32_t>(place) < static_cast<uint32_t>(size);
    }

    DEVICE static char *plane_of(char *tensor, uint32_t index, Extent size) {
        return tensor + uint64_t{index} * static_cast<uint32_t>(size.height * size.width) * bytes;
    }

    DEVICE static char *advanced(char *address, int elements) {
        return address + int64_t{static_cast<int>(opaque(elements))} * bytes;
    }

    // A patch's columns are visited in the order of the taps that join them to any one of the tile.
    static constexpr int first_column = is_transposed ? (columns - 1) / Stride : 0;
    static constexpr int direction = is_transposed ? -1 : 1;
    static constexpr int patch_columns =
        is_transposed ? first_column + (Taps - 1) / Stride + 1 : (columns - 1) * Stride + Taps;

    struct Line {
        Extent start; // This is the place in the plane of the row's column 0.
        bool exists;
    };

    // For an input's gradient, a stride of 2 passes over every other row.
    DEVICE Line line_of(int row, Extent size, Extent first_tap) const {
        Extent start = start_of(row);
        Extent shift = {first_tap.height * geometry.dilation.height - geometry.padding.height,
                        first_tap.width * geometry.dilation.width - geometry.padding.width};
        int stride = geometry.stride.height;
        int between = is_transposed ? start.height - shift.height : 0;
        start =
            is_transposed
                ? Extent{between >> (stride - 1), (start.width - shift.width) >> (Stride - 1)}
                : Extent{start.height * stride + shift.height, start.width * Stride + shift.width};
        return {start, is_within(start.height, size.height) && !(between & (stride - 1))};
    }

    // Loads without conditions can all start at once. So beyond the plane's edge they read its
    // neighbours, except near either end of the tensor.
    template <bool StaysInPlane>
    DEVICE void load_patch(char *source, Extent size, Extent first_tap,
                           uint32_t (&patch)[rows][patch_columns]) const {
#pragma unroll
        for (int i = 0; i < rows; i++) {
            Line line = line_of(i, size, first_tap);
            const char *address =
                advanced(source, line.start.height * size.width + line.start.width);
#pragma unroll
            for (int j = 0; j < patch_columns; j++) {
                int column = first_column + direction * j;
                bool exists = line.exists && is_within(line.start.width + column, size.width);
                patch[i][j] =
                    load_or_zero<bytes>(address + column * bytes, !StaysInPlane || exists).word[0];
            }
        }
    }

    // Calls visit(tile's row, tile's column, tap, the patch's element, whether their product
    // counts).
    template <class Visit>
    DEVICE void visit_patch(char *tensor, uint32_t index, Extent size, Extent first_tap,
                            Visit visit) {
        uint32_t patch[rows][patch_columns];
        forget();
        if (index - geometry.first_inner_plane < geometry.inner_planes)
            load_patch<false>(plane_of(tensor, index, size), size, first_tap, patch);
        else
            load_patch<true>(plane_of(tensor, index, size), size, first_tap, patch);
        forget();
        int taps_left = taps.width - first_tap.width;
#pragma unroll
        for (int i = 0; i < rows; i++) {
            Line line = line_of(i, size, first_tap);
#pragma unroll
            for (int j = 0; j < patch_columns; j++) {
                int column = first_column + direction * j;
                bool exists = line.exists && is_within(line.start.width + column, size.width);
                float value = unpack<Type, 1>({{patch[i][j]}}).at[0];
#pragma unroll
                for (int c = 0; c < columns; c++)
                    if (int tap = is_transposed ? c - column * Stride : column - c * Stride;
                        is_within(tap, Taps))
                        visit(i, c, tap, value, exists && (!tap || tap < taps_left));
            }
        }
    }

    // Keeps the compiler from holding each element's condition in a register of its own.
    DEVICE void forget() {
        corner = {static_cast<int>(opaque(corner.height)), static_cast<int>(opaque(corner.width))};
    }

    DEVICE void apply(char *tensor, uint32_t index, Extent size, const char *weights,
                      float (&sums)[rows][columns]) {
#pragma unroll 1
        for (int row = 0; row < taps.height; row++)
#pragma unroll 1
            for (int column = 0; column < taps.width; column += Taps) {
                float weight[Taps];
                const char *first = weights + (row * taps.width + column) * bytes;
#pragma unroll
                for (int i = 0; i < Taps; i++)
                    weight[i] = load_float<Type>(first + i * bytes, column + i < taps.width);
                visit_patch(tensor, index, size, {row, column},
                            [&](int r, int c, int tap, float value, bool counts) {
                                add_product_if(counts, weight[tap], value, sums[r][c]);
                            });
            }
    }

    // Calls visit(row, its address, whether the plane has its first element, and its second).
    template <class Visit> DEVICE void visit_rows(char *base, Extent size, Visit visit) const {
#pragma unroll
        for (int row = 0; row < rows; row++) {
            Extent start = start_of(row);
            bool has_row = is_within(start.height, size.height);
            visit(row, advanced(base, start.height * size.width + start.width),
                  has_row && is_within(start.width, size.width),
                  has_row && is_within(start.width + 1, size.width));
        }
    }

    DEVICE void store(char *base, Extent size, const float (&sums)[rows][columns]) const {
        uintptr_t odd = reinterpret_cast<uintptr_t>(base) / bytes | size.width | corner.width;
        if (odd % 2 == 0)
            return visit_rows(base, size, [&](int row, char *address, bool has_both, bool) {
                if (has_both)
                    store_floats<Type, 2>(address, sums[row]);
            });
        visit_rows(base, size, [&](int row, char *address, bool has_first, bool has_second) {
            if (has_first)
                store_floats<Type, 1>(address, sums[row]);
            if (has_second)
                store_floats<Type, 1>(address + bytes, sums[row] + 1);
        });
    }
};

template <int Pass, int Taps, int Stride, int Type> DEVICE void convolve(const ConvParams &params) {
    using Own = Tile<Pass, Taps, Stride, Type>;
    const PieceGeometry &geometry = params.geometry.in_pieces;
    const ConvArguments &arguments = params.arguments;
    uint32_t number = blockIdx.x * CONV_THREADS + threadIdx.x;
    if (number >= geometry.tiles)
        return;
    Own tile(params.geometry, number);
    uint32_t image = tile.plane, multiplier = geometry.multiplier.divisor;
    uint32_t channel =
        split_off(image, Pass == CONV_FORWARD ? params.geometry.channels : geometry.groups);
    float bias = load_float<Type>(arguments.bias + channel * Own::bytes,
                                  Pass == CONV_FORWARD && arguments.bias);
    float sums[Own::rows][Own::columns];
#pragma unroll
    for (auto &row : sums)
        row[0] = row[1] = bias;
    if constexpr (Pass == CONV_FORWARD) {
        tile.apply(arguments.input, divide(tile.plane, geometry.multiplier), geometry.input,
                   Own::plane_of(arguments.weight, channel, tile.taps), sums);
        tile.store(Own::plane_of(arguments.output, tile.plane, geometry.output), geometry.output,
                   sums);
    } else {
#pragma unroll 1
        for (uint32_t i = 0; i < multiplier; i++)
            tile.apply(arguments.output, tile.plane * multiplier + i, geometry.output,
                       Own::plane_of(arguments.weight, channel * multiplier + i, tile.taps), sums);
        tile.store(Own::plane_of(arguments.input, tile.plane, geometry.input), geometry.input,
                   sums);
    }
}

// A warp takes every so many tiles of one channel, over all images, for one piece of its weights.
template <int Pass, int Taps, int Stride, int Type>
DEVICE void sum_for_weights(const ConvParams &params) {
    using Own = Tile<Pass, Taps, Stride, Type>;
    const ConvGeometry &all = params.geometry;
    const PieceGeometry &geometry = all.in_pieces;
    uint32_t channel = (blockIdx.x * CONV_THREADS + threadIdx.x) / warp_threads;
    uint32_t lane = threadIdx.x % warp_threads, piece = split_off(channel, all.pieces);
    uint32_t split = split_off(channel, all.splits), channels = all.channels.divisor;
    int first_column = static_cast<int>(split_off(piece, geometry.row_pieces)) * Taps;
    Extent first_tap = {static_cast<int>(piece), first_column};
    float sums[Taps] = {};
#pragma unroll 1
    for (uint32_t number = split * warp_threads + lane;
         number < geometry.tiles && channel < channels;
         number += all.splits.divisor * warp_threads) {
        Own tile(all, number);
        uint32_t plane = tile.plane * channels + channel;
        float gradient[Own::rows][Own::columns];
        tile.visit_rows(Own::plane_of(params.arguments.output, plane, geometry.output),
                        geometry.output,
                        [&](int row, const char *address, bool has_first, bool has_second) {
                            gradient[row][0] = load_float<Type>(address, has_first);
                            gradient[row][1] = load_float<Type>(address + Own::bytes, has_second);
                        });
        tile.visit_patch(params.arguments.input, divide(plane, geometry.multiplier), geometry.input,
                         first_tap, [&](int r, int c, int tap, float value, bool counts) {
                             add_product_if(counts, gradient[r][c], value, sums[tap]);
                         });
    }
    float *partials =
        params.partials +
        ((split * channels + channel) * all.taps.height + first_tap.height) * all.taps.width +
        first_tap.width;
#pragma unroll
    for (int i = 0; i < Taps; i++) {
        float sum = group_sum(sums[i], warp_threads, 0);
        if (lane == 0 && channel < channels && first_tap.width + i < all.taps.width)
            partials[i] = sum;
    }
}

#define DEFINE(name, function, pass, tap_rows, ...)                                                \
    KERNEL(name, ConvParams, CONV_THREADS, 5) {                                                    \
        wait_for_earlier_work();                                                                   \
        function<pass, __VA_ARGS__>(params);                                                       \
    }
CONV_PIECE_KERNELS(DEFINE)
