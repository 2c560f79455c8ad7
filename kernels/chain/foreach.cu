// This kernel runs one chain on each tensor of a list. A table has a row for each tensor, and a
// block searches it for the row that it belongs to.
//
//   rows       | tensor 0                    | tensor 1 | tensor 2          |
//   blocks     | 0       | 1       | 2       | 3        | 4       | 5       |
//   a block    | t0 | t1 | t2 | t0 | t1 | t2 |
//
// In the last line each cell is a quad of four elements, and a thread has two. Where an output is
// misaligned, each cell is one element instead, so that a warp's stores are still neighbours.
#include "kernels/chain/foreach.h"
#include "kernels/chain/interpret.cuh"

DEVICE uint32_t find_row(const ForeachParams &params) {
    uint32_t row = 0;
    for (uint32_t left = params.rows; left > 1; left -= left / 2)
        if (params.row[row + left / 2].first_block <= blockIdx.x)
            row += left / 2;
    return row;
}

struct RowAccess {
    static constexpr uint32_t count = FOREACH_QUADS * CHAIN_QUAD;

    const ForeachParams &params;
    uint32_t addresses, scalars;             // The row's entries start at these indices.
    uint32_t first, element_step, quad_step; // These count elements.
    Inside inside;

    DEVICE RowAccess(const ForeachParams &params, uint32_t index) : params(params) {
        const ForeachTableRow &row = params.row[index];
        addresses = index * params.operands;
        scalars = row.scalars;
        first = (blockIdx.x - row.first_block) * blockDim.x * count +
                threadIdx.x * (row.is_split ? 1 : CHAIN_QUAD);
        element_step = row.is_split ? blockDim.x : 1;
        quad_step = blockDim.x * CHAIN_QUAD;
        inside = {find_inside(row.elements)};
    }

    DEVICE uint32_t position(uint32_t i) const {
        return first + i / CHAIN_QUAD * quad_step + i % CHAIN_QUAD * element_step;
    }

    DEVICE uint32_t find_inside(uint32_t elements) const {
        if (position(count - 1) < elements)
            return ~0U >> (32 - count);
        uint32_t bits = 0;
#pragma unroll
        for (uint32_t i = 0; i < count; i++)
            bits |= position(i) < elements ? 1U << i : 0;
        return bits;
    }

    DEVICE Strip strip(uint32_t place) const {
        bool is_input = place < CHAIN_FIRST_OUTPUT;
        uint32_t index = is_input ? place : place - CHAIN_FIRST_OUTPUT + params.inputs;
        uint32_t bytes = params.broadcast >> place & 1 ? 0 : params.element_bytes;
        return {params.address[addresses + index] + uint64_t{first} * bytes, element_step * bytes,
                quad_step * bytes};
    }

    DEVICE float scalar(uint32_t index) const {
        return params.scalar[scalars + index];
    }
};

KERNEL(foreach_rows, ForeachParams, FOREACH_THREADS) {
    RowAccess access(params, find_row(params));
    wait_for_earlier_work();
    if (access.inside.bits)
        interpret<FOREACH_QUADS>(params.program, access);
}
