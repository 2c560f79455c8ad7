/* Makes the RowOrder in which a vendor adds up a row. */
#pragma once

#include "kernels/chain/arguments.h"
#include "rules/tensor/arithmetic.h"

#include <stdbool.h>

/* Returns false for counts that the kernel cannot follow. It leaves the kind of tree as it is. */
static inline bool row_order_set(int64_t vector, int64_t lanes, int64_t sets, RowOrder *order) {
    if ((vector != 1 && vector != 4 && vector != 8) || lanes < 1 || 32 % lanes || sets < 1 ||
        ROW_MOST_SETS % sets)
        return false;
    order->vector = (uint8_t)__builtin_ctzll((uint64_t)vector);
    order->lanes = (uint8_t)__builtin_ctzll((uint64_t)lanes);
    order->sets = (uint8_t)__builtin_ctzll((uint64_t)sets);
    return true;
}

/* Returns the logarithm of the least power of two that reaches `count`, or that of `most`. */
static inline uint8_t row_order_bits(int64_t count, int64_t most) {
    uint8_t bits = 0;
    while ((int64_t)1 << bits < MIN(count, most))
        bits++;
    return bits;
}

/* The vendor gives a softmax the least power of two of lanes that covers the row, up to a warp. */
static inline RowOrder row_order_of_softmax(int64_t columns) {
    return (RowOrder){.lanes = row_order_bits(columns, 32)};
}
