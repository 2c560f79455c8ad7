// This kernel runs a chain over strided operands. Each thread owns a few quads of four elements, at
// the same coordinates in every operand. The plan cuts each plane into tiles, and says how a tile's
// threads and their quads are spaced. In the pictures each cell is a quad, and a thread has two.
//
//   Long rows           | t0 | t1 | t2 | t0 | t1 | t2 |
//
//   Short rows          | t0 | t1 |        A transposed operand   | t0 | t1 |
//                       | t2 | t3 |                               | t0 | t1 |
//                       | t0 | t1 |                               | t2 | t3 |
//                       | t2 | t3 |                               | t2 | t3 |
//
// In the last case a thread's quads lie under each other, so it transposes in its own registers.
// Where an output is misaligned, each cell is one element instead, so that a warp's stores are
// still neighbours.
#include "kernels/chain/chain.h"
#include "kernels/chain/interpret.cuh"

template <int Quads> struct TiledAccess {
    const ChainArguments &arguments;
    const ChainGeometry &geometry;
    uint32_t x, y = 0, plane = 0; // The thread's first element is here.
    Inside inside;

    DEVICE TiledAccess(const ChainParams &params, uint32_t thread)
        : arguments(params.arguments), geometry(params.geometry) {
        x = split_off(thread, geometry.lanes_x) * geometry.lane_step.x;
        if (geometry.is_one_row) {
            x += thread * geometry.tile_step.x;
        } else {
            y = split_off(thread, geometry.lanes_y) * geometry.lane_step.y;
            x += split_off(thread, geometry.tiles_x) * geometry.tile_step.x;
            plane = split_off(thread, geometry.inner_planes);
            y += split_off(thread, geometry.tiles_y) * geometry.tile_step.y;
            plane += thread * geometry.inner_planes.divisor;
        }
        inside = {find_inside()};
    }

    DEVICE bool exists(uint32_t quad, uint32_t element) const {
        return (x + quad * geometry.quad_step.x + element * geometry.element_step.x <
                geometry.size.x) &
               (y + quad * geometry.quad_step.y + element * geometry.element_step.y <
                geometry.size.y);
    }

    DEVICE uint32_t find_inside() const {
        if (exists(Quads - 1, CHAIN_QUAD - 1))
            return Inside::all(Quads);
        uint32_t bits = 0;
#pragma unroll
        for (int i = 0; i < Quads * CHAIN_QUAD; i++)
            bits |= exists(i / CHAIN_QUAD, i % CHAIN_QUAD) ? 1U << i : 0;
        return bits;
    }

    DEVICE Strip strip(uint32_t operand) const {
        const ChainStrides &strides = geometry.strides[operand];
        uint32_t offset = x * strides.x + y * strides.y;
        uint32_t rest = plane;
#pragma unroll 1
        for (uint32_t axis = 0; axis < geometry.outer_axes; axis++)
            offset += split_off(rest, geometry.outer[axis]) * strides.outer[axis];
        return {arguments.base[operand] + offset, strides.element, strides.quad};
    }

    DEVICE float scalar(uint32_t index) const {
        return arguments.scalar[index];
    }
};

// Each SM should have room for this many blocks. With eight quads a few rare paths then spill
// registers, but the further warps hide more of each turn's jump.
constexpr int sm_blocks = 6;

template <int Quads> DEVICE void run_chain(const ChainParams &params) {
    uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    TiledAccess<Quads> access(params, thread);
    wait_for_earlier_work();
    if (thread < params.geometry.threads && access.inside.bits)
        interpret<Quads>(params.program, access);
}

#define DEFINE(name, quads)                                                                        \
    KERNEL(name, ChainParams, CHAIN_THREADS, sm_blocks) {                                          \
        run_chain<quads>(params);                                                                  \
    }
CHAIN_KERNELS(DEFINE)
