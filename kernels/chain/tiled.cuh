// This Access finds a thread's elements from a ChainGeometry. chain.cu has a picture.
#pragma once

#include "kernels/chain/chain.h"
#include "kernels/chain/strip.cuh"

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
        uint32_t rest = plane;
        uint32_t offset = x * strides.x + y * strides.y;
        if (geometry.outer_axes > 1)
            offset += split_off(rest, geometry.outer[0]) * strides.outer[0];
#pragma unroll 1
        for (uint32_t axis = 1; axis + 1 < geometry.outer_axes; axis++)
            offset += split_off(rest, geometry.outer[axis]) * strides.outer[axis];
        offset += rest * strides.outermost;
        return {arguments.base[operand] + offset, strides.element, strides.quad};
    }

    DEVICE float scalar(uint32_t index) const {
        return arguments.scalar[index];
    }
};
