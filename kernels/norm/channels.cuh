// Deals the vectors of a batch or group norm out to threads, and adds up what the threads found.
//
// Where a channel is whole vectors, a group of threads walks along it, row after row:
//
//            channel 0             channel 1
//   row 0  | t0 t1 t2 t3 t0 t1 | t4 t5 t6 t7 t4 t5 |
//   row 1  | t2 t3 t0 t1 t2 t3 | t6 t7 t4 t5 t6 t7 |
//
// Otherwise the tile is mixed, as with channels last or planes of 7x7. Each thread then stays in
// one column of vectors:
//
//            channels 0 to 7
//   row 0  | t0 t1 t2 |
//   row 1  | t3 t4 t5 |
//   row 2  | t0 t1 t2 |
//
// Either way, each place in a thread's vector always belongs to the same channel.
#pragma once

#include "kernels/common/floats.cuh"
#include "kernels/norm/channels.h"

struct alignas(CHANNEL_PAIR_BYTES) Pair {
    double first, second;
};

DEVICE Pair operator+(const Pair &a, const Pair &b) {
    return {a.first + b.first, a.second + b.second};
}

template <int Type> struct Walk {
    static constexpr int width = CHANNEL_VECTOR_BYTES / type_bytes<Type>;
    const ChannelGeometry &geometry;
    uint32_t tile, split;
    uint32_t channel, lane; // The thread helps to add up this channel, as this one of its group.
    uint32_t first, end;    // These are items.
    uint32_t start, column; // In a row, the run and the thread's first item are at these vectors.

    DEVICE Walk(const ChannelGeometry &given, uint32_t block)
        : geometry(given), tile(block / given.splits), split(block % given.splits),
          channel(tile * (CHANNEL_THREADS / given.group) + threadIdx.x / given.group),
          lane(threadIdx.x & (given.group - 1)),
          first(given.is_mixed ? split * CHANNEL_THREADS + threadIdx.x
                               : split * given.group + lane),
          start((given.is_mixed ? tile : channel) * given.run.divisor) {
        uint32_t row = first;
        column = start + split_off(row, given.run);
        end = first < given.stride && column < given.row_vectors ? given.items : 0;
    }
    DEVICE uint32_t channel_at(int place) const {
        return end ? divide(column * width + place, geometry.inner) : 0;
    }
    DEVICE bool has(uint32_t item, int step) const {
        return item + step * geometry.stride < end;
    }
    DEVICE size_t offset(uint32_t item, int step, uint32_t pitch) const {
        uint32_t row = item + step * geometry.stride;
        uint32_t within = split_off(row, geometry.run);
        return static_cast<size_t>(row * pitch + start + within) * CHANNEL_VECTOR_BYTES;
    }
    template <int Depth>
    DEVICE void load(const char *tensor, uint32_t item, Vector (&vectors)[Depth]) const {
#pragma unroll
        for (int step = 0; step < Depth; step++)
            vectors[step] = load_or_zero<CHANNEL_VECTOR_BYTES>(
                tensor + offset(item, step, geometry.pitch), has(item, step));
    }
    DEVICE void store(char *tensor, uint32_t item, int step, const Floats<width> &values) const {
        if (has(item, step))
            store_floats<Type, width>(tensor + offset(item, step, geometry.result_pitch),
                                      values.at);
    }
};

// A thread keeps two numbers for each place in its vector, which are made of `terms` elements.
template <int Width> struct Tally {
    Floats<Width> first, second;
    float terms;
};

template <int Width> struct Board {
    Pair pairs[CHANNEL_THREADS];
    Floats<Width> first[CHANNEL_THREADS], second[CHANNEL_THREADS];
    float terms[CHANNEL_THREADS];
};

static_assert(sizeof(Board<8>) == CHANNEL_SHARED_BYTES, "the host asks for this much");

// In a mixed tile, the block's tallies are one stretch of the tile's runs laid end to end. This
// returns a lane's share of those that belong to its channel.
template <int Type, int Width, class Widen>
DEVICE Pair gather(const Walk<Type> &walk, const Board<Width> &board, Widen widen) {
    const ChannelGeometry &geometry = walk.geometry;
    uint32_t inner = geometry.inner.divisor;
    uint32_t period = geometry.run.divisor * Width;
    uint32_t ahead = threadIdx.x / geometry.group * inner;
    auto own_before = [&](uint32_t place) {
        return place / period * inner + min(max(place % period, ahead) - ahead, inner);
    };
    uint32_t from = walk.split * CHANNEL_THREADS * Width;
    uint32_t end = own_before(from + CHANNEL_THREADS * Width);
    Pair sum = {};
    for (uint32_t own = own_before(from) + walk.lane; own < end; own += geometry.group) {
        uint32_t run = own;
        uint32_t within = split_off(run, geometry.inner);
        uint32_t place = run * period + ahead + within - from;
        uint32_t thread = place / Width;
        sum = sum + widen(board.first[thread].at[place % Width],
                          board.second[thread].at[place % Width], board.terms[thread]);
    }
    return sum;
}

// Returns a lane's share of the sums that a channel's blocks have left. It loads several before it
// adds any, because the GPU has nothing else to do by then.
DEVICE Pair lane_share(const Pair *partials, uint32_t lane, const ChannelGeometry &geometry) {
    Pair sum = {};
    for (uint32_t first = lane; first < geometry.splits; first += CHANNEL_LOADS * geometry.group) {
        Pair loaded[CHANNEL_LOADS];
#pragma unroll
        for (int i = 0; i < CHANNEL_LOADS; i++)
            loaded[i] = partials[min(first + i * geometry.group, geometry.splits - 1)];
#pragma unroll
        for (int i = 0; i < CHANNEL_LOADS; i++)
            sum = sum + (first + i * geometry.group < geometry.splits ? loaded[i] : Pair{});
    }
    return sum;
}

// Returns the group's total to its first lane. The whole block must call this.
DEVICE Pair group_total(Pair sum, uint32_t group, Pair *pairs) {
    for (uint32_t half = group / 2; half > 0; half /= 2) {
        uint32_t lane = threadIdx.x & (group - 1);
        if (lane >= half && lane < 2 * half)
            pairs[threadIdx.x] = sum;
        __syncthreads();
        if (lane < half)
            sum = sum + pairs[threadIdx.x + half];
    }
    return sum;
}

// Adds up the tallies of each channel in a fixed order, and returns true in the one thread that has
// the channel's total. widen(first, second, terms) makes a pair that can simply be added.
template <int Type, int Width, class Widen>
DEVICE bool channel_total(const ChannelParams &params, const Walk<Type> &walk,
                          const Tally<Width> &tally, Widen widen, Pair &total) {
    const ChannelGeometry &geometry = params.geometry;
    auto &board = *reinterpret_cast<Board<Width> *>(dynamic_shared());
    total = {};
    if (geometry.is_mixed) {
        board.first[threadIdx.x] = tally.first;
        board.second[threadIdx.x] = tally.second;
        board.terms[threadIdx.x] = tally.terms;
        __syncthreads();
        total = gather(walk, board, widen);
    } else {
#pragma unroll
        for (int i = 0; i < Width; i++)
            total = total + widen(tally.first.at[i], tally.second.at[i], tally.terms);
    }
    total = group_total(total, geometry.group, board.pairs);

    if (geometry.splits > 1) {
        Pair *partials = reinterpret_cast<Pair *>(params.partials) + walk.channel * geometry.splits;
        if (walk.lane == 0)
            partials[walk.split] = total;
        if (!is_last_block(params.tickets + walk.tile, geometry.splits))
            return false;
        total = lane_share(partials, walk.lane, geometry);
        total = group_total(total, geometry.group, board.pairs);
    }
    return walk.lane == 0 && walk.channel < geometry.channels;
}
