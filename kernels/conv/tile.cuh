// A thread's tile of a staged convolution. The thread reads each element of the patch under it
// once, for all the taps that use it:
//
//   tiles   | t0 t0 t0 t0 | t1 t1 t1 t1 |        t1's patch for 3 taps      . | x x x x | .
//           | t0 t0 t0 t0 | t1 t1 t1 t1 |                                   . | x x x x | .
//
// Each result meets its taps in PyTorch's order, and those on the padding are left out, so its bits
// are PyTorch's. What is read there, from a neighbouring row or a margin, is never used.
#pragma once

#include "kernels/common/floats.cuh"
#include "kernels/conv/depthwise.h"

// This is a thread's plane, of which shared memory has some strips.
struct Plane {
    Extent size;
    char *start;    // The plane's first element would lie here.
    char *anywhere; // A row that does not exist is read from here.

    DEVICE bool has_row(int row) const {
        return static_cast<uint32_t>(row) < static_cast<uint32_t>(size.height);
    }

    // Bit i says whether the plane has column `first + i`.
    DEVICE uint32_t columns_from(int first) const {
        auto below = [](int count) { return (1U << min(max(count, 0), 31)) - 1; };
        return below(size.width - first) & ~below(-first);
    }
};

template <int Pass, int TapRows, int TapColumns, int Stride, int Type> struct Tile {
    static constexpr bool is_line = TapRows == 1, is_transposed = Pass == CONV_INPUT_GRADIENT;
    static constexpr int rows = CONV_TILE_ROWS(Pass, TapRows, Stride, Type);
    static constexpr int columns = CONV_TILE_COLUMNS(Pass, TapRows, Stride);
    static constexpr int taps = TapRows * TapColumns, bytes = type_bytes<Type>;
    // The patch of a square reaches this far before its anchor.
    static constexpr int half = TapRows / 2, reach = is_transposed ? half / Stride : half;

    Extent corner, anchor;

    DEVICE Tile(const ConvGeometry &geometry, uint32_t number) {
        int left = static_cast<int>(split_off(number, geometry.column_tiles)) * columns;
        int top = static_cast<int>(number) * rows;
        auto in_source = [](int place) {
            return is_transposed ? place >> (Stride - 1) : place * Stride;
        };
        corner = {top, left};
        if (is_transposed && Stride > 1)
            corner = {top + geometry.origin.height, left + geometry.origin.width};
        anchor = {in_source(top) + geometry.staged.anchor.height,
                  in_source(left) + geometry.staged.anchor.width};
    }

    // Reads elements First to before First + Count of a row.
    template <bool IsAligned, int First, int Count>
    DEVICE static void read(const char *row, float (&values)[Count]) {
        constexpr int width = IsAligned ? CONV_QUAD : 1, skipped = First & (width - 1);
#pragma unroll
        for (int i = -skipped; i < Count; i += width) {
            Floats<width> piece =
                unpack<Type, width>(load_bytes<width * bytes>(row + (First + i) * bytes));
#pragma unroll
            for (int j = max(-i, 0); j < width && i + j < Count; j++)
                values[i + j] = piece.at[j];
        }
    }

    static constexpr int patch_size(int tile) {
        return reach + 1 +
               (is_transposed ? (tile - 1 + half) / Stride : (tile - 1) * Stride + half);
    }

    DEVICE static constexpr int tap_between(int in_tile, int in_patch) {
        return half + (is_transposed ? in_tile - (in_patch - reach) * Stride
                                     : in_patch - reach - in_tile * Stride);
    }

    static constexpr int patch_rows = patch_size(rows), patch_columns = patch_size(columns);

    template <bool IsAligned, class Visit>
    DEVICE void visit_square(const Plane &source, Visit visit) const {
        uint32_t inside = source.columns_from(anchor.width - reach);
        const char *at_anchor =
            source.start + (anchor.height * source.size.width + anchor.width) * bytes;
#pragma unroll
        for (int step = 0; step < patch_rows; step++) {
            int i = is_transposed ? patch_rows - 1 - step : step;
            bool exists = source.has_row(anchor.height + i - reach);
            uint32_t counting = opaque(exists ? inside : 0);
            float values[patch_columns];
            read<IsAligned, -reach>(exists ? at_anchor + (i - reach) * source.size.width * bytes
                                           : source.anywhere,
                                    values);
#pragma unroll
            for (int column_step = 0; column_step < patch_columns; column_step++) {
                int j = is_transposed ? patch_columns - 1 - column_step : column_step;
#pragma unroll
                for (int place = 0; place < rows * columns; place++) {
                    int tap_row = tap_between(place / columns, i),
                        tap = tap_between(place % columns, j);
                    if (tap_row >= 0 && tap_row < TapRows && tap >= 0 && tap < TapColumns)
                        visit(place, tap_row * TapColumns + tap, values[j], counting & 1U << j);
                }
            }
        }
    }

    // Each tap needs one more element than those before it.
    template <class Visit>
    DEVICE void visit_line(const Plane &source, int first_tap, int taps_left, Visit visit) const {
        int first =
            is_transposed ? anchor.width - first_tap - (taps - 1) : anchor.width + first_tap;
        uint32_t inside = source.columns_from(first);
        const char *patch = source.start + first * bytes;
        float values[columns + taps - 1];
#pragma unroll
        for (int tap = 0; tap < taps && (!tap || tap < taps_left); tap++) {
            int shift = is_transposed ? taps - 1 - tap : tap;
            uint32_t counting = opaque(inside >> shift);
#pragma unroll
            for (int c = 0; c < columns; c++) {
                if (!tap || c == (is_transposed ? 0 : columns - 1))
                    values[shift + c] = load_float<Type>(patch + (shift + c) * bytes);
                visit(c, tap, values[shift + c], counting & 1U << c);
            }
        }
    }

    // Calls visit(place in the tile, tap, the source's element, nonzero if their product counts).
    template <bool IsAligned, class Visit>
    DEVICE void visit_patch(const Plane &source, int first_tap, int taps_left, Visit visit) const {
        if constexpr (is_line)
            visit_line(source, first_tap, taps_left, visit);
        else
            visit_square<IsAligned>(source, visit);
    }

    // Calls visit(place in the tile, its address, whether the plane has it) for each element or
    // quad.
    template <bool IsAligned, class Visit>
    DEVICE void visit_places(const Plane &tiled, Visit visit) const {
        uint32_t inside = tiled.columns_from(corner.width);
        char *row = tiled.start + (corner.height * tiled.size.width + corner.width) * bytes;
#pragma unroll
        for (int r = 0; r < rows; r++, row += tiled.size.width * bytes) {
            uint32_t existing = is_line || tiled.has_row(corner.height + r) ? inside : 0;
#pragma unroll
            for (int c = 0; c < columns; c += IsAligned ? CONV_QUAD : 1)
                visit(r * columns + c, row + c * bytes, existing & 1U << c);
        }
    }
};
