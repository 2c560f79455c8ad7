// These functions turn each thread's sums into the stored result. They add across a block's lanes,
// then across a tile's blocks, and then across rows that were folded into one.
#pragma once

#include "kernels/reduce/place.cuh"

template <int Depth, int Count>
DEVICE void add_rows(Floats<Count> &sums, const Floats<Count> (&rows)[Depth]) {
#pragma unroll
    for (int i = 0; i < Count; i++)
        sums.at[i] += pairwise_sum<Depth>([&](int row) { return rows[row].at[i]; });
}

// Leaves the block's sums in lane 0. No shared slot is written twice, so each round needs only one
// barrier.
template <int Count>
DEVICE void add_lanes(const ReduceGeometry &geometry, const Place &at, Floats<Count> &sums) {
    constexpr uint32_t fan = 4;
    auto *shared = reinterpret_cast<Floats<Count> *>(dynamic_shared());
    for (uint32_t lanes = geometry.lanes; lanes > 1;) {
        uint32_t left = (lanes + fan - 1) / fan;
        if (at.lane >= left && at.lane < lanes)
            shared[threadIdx.x] = sums;
        __syncthreads();
        if (at.lane < left) {
            Floats<Count> rows[fan] = {sums};
#pragma unroll
            for (uint32_t i = 1; i < fan; i++)
                if (at.lane + i * left < lanes)
                    rows[i] = shared[threadIdx.x + i * left * geometry.tile.divisor];
            sums = {};
            add_rows(sums, rows);
        }
        lanes = left;
    }
}

// Returns true in one block of each tile. Lane 0 of that block then holds the sums of all the rows.
template <int Count>
DEVICE bool add_blocks(const ReduceParams &params, const Place &at, Floats<Count> &sums) {
    constexpr uint32_t depth = Count <= 4 ? 8 : 32 / Count;
    const ReduceGeometry &geometry = params.geometry;
    add_lanes(geometry, at, sums);
    if (geometry.splits == 1)
        return true;
    uint32_t pitch = geometry.tile.divisor;
    auto *partials = reinterpret_cast<Floats<Count> *>(params.partials) +
                     (at.tile * geometry.splits * pitch + at.x);
    if (at.lane == 0)
        partials[at.split * pitch] = sums;
    if (!is_last_block(&params.tickets[at.tile], geometry.splits))
        return false;

    sums = {};
    for (uint32_t first = at.lane; first < geometry.splits; first += depth * geometry.lanes) {
        Floats<Count> rows[depth] = {};
#pragma unroll
        for (uint32_t i = 0; i < depth; i++)
            if (first + i * geometry.lanes < geometry.splits)
                rows[i] = partials[(first + i * geometry.lanes) * pitch];
        add_rows(sums, rows);
    }
    add_lanes(geometry, at, sums);
    return true;
}

// When narrow rows were loaded `fold` at a time, a tile holds whole slabs, and each slab still has
// `fold` rows of sums to be added. In PyTorch's order those are the running sums of its lanes.
template <int Type, int Width>
DEVICE void store_folded(const ReduceParams &params, const Place &at, const Floats<Width> &sums) {
    const ReduceGeometry &geometry = params.geometry;
    float *shared = reinterpret_cast<float *>(dynamic_shared());
    uint32_t slabs = divide(geometry.tile.divisor, geometry.vectors);
    uint32_t columns = geometry.columns;
    uint32_t pitch = geometry.fold * columns;
    if (at.lane == 0)
        reinterpret_cast<Floats<Width> *>(shared)[at.x] = sums;
    __syncthreads();
    uint32_t rows = geometry.fold;
    if (geometry.order.lanes) {
        rows = geometry.order.lanes;
        uint32_t turn = rows * columns;
        for (uint32_t i = threadIdx.x; i < slabs * turn; i += blockDim.x) {
            float *sum = shared + i / turn * pitch + i % turn;
            *sum = *sum + sum[turn] + sum[2 * turn] + sum[3 * turn];
        }
        __syncthreads();
    }
    for (; rows > 1; rows -= rows / 2) {
        uint32_t moved = rows / 2 * columns;
        for (uint32_t i = threadIdx.x; i < slabs * moved; i += blockDim.x) {
            float *sum = shared + i / moved * pitch + i % moved;
            *sum += sum[rows * columns - moved];
        }
        __syncthreads();
    }
    for (uint32_t i = threadIdx.x; i < slabs * columns; i += blockDim.x) {
        uint32_t slab = at.tile * slabs + i / columns;
        uint32_t column = i % columns;
        uint64_t offset = offset_of(geometry.slab_result, slab) + column * geometry.result_stride;
        if (slab < geometry.slabs)
            store_sums<Type, 1>(params, params.arguments.result, offset,
                                shared + i / columns * pitch + column);
    }
}

template <int Type, int Width>
DEVICE void finish(const ReduceParams &params, const Place &at, Floats<Width> &sums) {
    if (!add_blocks(params, at, sums))
        return;
    if (params.geometry.fold > 1)
        store_folded<Type>(params, at, sums);
    else
        store_item<Type, Width>(params, at, params.arguments.result, sums.at);
}
