// The stage lets a block add up its rows in the vendor's order, which has nothing to do with the
// way in which its threads hold them. Each thread writes its elements to shared memory, and the
// block's threads then play the vendor's lanes. The whole block must call each function that gives
// a total.
#pragma once

#include "kernels/chain/chain.h"
#include "kernels/common/norm_math.cuh"

using Quad = Floats<CHAIN_QUAD>;

struct Stage {
    const ChainGeometry &geometry;
    const ChainStage &shape;
    uint32_t row = threadIdx.x; // This is the thread's row within the block.
    uint32_t lane;              // This is its place among that row's threads.

    DEVICE explicit Stage(const ChainGeometry &geometry)
        : geometry(geometry), shape(geometry.stage), lane(split_off(row, geometry.lanes_x)) {}

    DEVICE float *floats_of(uint32_t any_row) const {
        return reinterpret_cast<float *>(dynamic_shared() + shape.first_byte) +
               any_row * shape.pitch;
    }

    DEVICE float *factors() const {
        return floats_of(shape.rows);
    }

    // quad_of(q) gives the thread's quad q. Elements past the row's end are written but never read.
    template <int Quads, class QuadOf> DEVICE void put(QuadOf quad_of) const {
        if (row >= shape.rows)
            return;
        float *first = floats_of(row) + lane * geometry.lane_step.x;
#pragma unroll
        for (int q = 0; q < Quads; q++, first += geometry.quad_step.x) {
            Quad quad = quad_of(q);
            if (geometry.element_step.x == 1) {
                *reinterpret_cast<Quad *>(first) = quad;
                continue;
            }
#pragma unroll
            for (int i = 0; i < CHAIN_QUAD; i++)
                first[i * geometry.element_step.x] = quad.at[i];
        }
    }

    // of_lane(row, lane, lanes) gives the total of one of a row's lanes. Sets that the order lacks
    // count as zeros.
    template <int Count, int Sets, class OfLane, class Join>
    DEVICE Floats<Count> total(RowOrder order, OfLane of_lane, Join join) const {
        static_assert(Count <= CHAIN_TOTAL_FLOATS && alignof(Floats<Count>) == sizeof(float));
        auto *totals = reinterpret_cast<Floats<Count> *>(factors() + shape.rows);
        uint32_t set_lanes = 1U << order.lanes;
        uint32_t row_lanes = set_lanes << order.sets;
        uint32_t all_lanes = shape.rows * row_lanes;
        __syncthreads();
#pragma unroll 1
        for (uint32_t first = 0; first < all_lanes; first += blockDim.x) {
            uint32_t index = first + threadIdx.x;
            Floats<Count> own = {};
            if (index < all_lanes)
                own = of_lane(index >> (order.lanes + order.sets), index & (row_lanes - 1),
                              row_lanes);
#pragma unroll
            for (uint32_t near = 1; near < warp_threads; near *= 2) {
                uint32_t distance = order.joins_neighbours ? near : warp_threads / 2 / near;
                if (distance >= set_lanes)
                    continue;
                Floats<Count> upper;
#pragma unroll
                for (int i = 0; i < Count; i++)
                    upper.at[i] = shuffle_xor(own.at[i], distance);
                own = join(own, upper);
            }
            if (index < all_lanes && (index & (set_lanes - 1)) == 0)
                totals[index >> order.lanes] = own;
        }
        __syncthreads();
        totals += min(row, shape.rows - 1) << order.sets;
        if (Count == 1 && order.sets == 0)
            return *totals;
        auto set = [&](uint32_t i) { return i >> order.sets ? Floats<Count>{} : totals[i]; };
        return join_sets<Sets>(set, join);
    }

    // Calls visit(element) for every `step`th of a row's first `count` floats.
    template <class Visit>
    DEVICE void for_floats(uint32_t any_row, uint32_t first, uint32_t step, uint32_t count,
                           Visit visit) const {
#pragma unroll 4
        for (uint32_t i = first; i < count; i += step)
            visit(floats_of(any_row)[i]);
    }

    template <class Visit>
    DEVICE void for_quads(uint32_t any_row, uint32_t first, uint32_t step, Visit visit) const {
#pragma unroll 4
        for (uint32_t i = first; i < geometry.size.x / CHAIN_QUAD; i += step)
            visit(reinterpret_cast<const Quad *>(floats_of(any_row)) + i);
    }

    // This takes each thread's own maximum, and needs nothing on the stage. It ignores NaNs.
    DEVICE float maximum(float own) const {
        if (row < shape.rows)
            floats_of(row)[lane] = own;
        auto of_lane = [&](uint32_t any_row, uint32_t first, uint32_t lanes) {
            float most = -INFINITY;
            for_floats(any_row, first, lanes, geometry.lanes_x.divisor,
                       [&](float term) { most = fmaxf(most, term); });
            return Floats<1>{{most}};
        };
        auto join = [](Floats<1> a, Floats<1> b) { return Floats<1>{{fmaxf(a.at[0], b.at[0])}}; };
        return total<1, 1>(shape.maximum, of_lane, join).at[0];
    }

    // A vector has one, four or eight elements.
    template <int Sets> DEVICE float sum(RowOrder order) const {
        auto of_lane = [&](uint32_t any_row, uint32_t first, uint32_t lanes) {
            Floats<1> all = {};
            if (Sets == 1 || order.vector == 0) {
                for_floats(any_row, first, lanes, geometry.size.x,
                           [&](float term) { all.at[0] += term; });
                return all;
            }
            uint32_t quads = (1U << order.vector) / CHAIN_QUAD;
#pragma unroll 1
            for (uint32_t q = 0; q < quads; q++) {
                Quad running = {};
                for_quads(any_row, first * quads + q, lanes * quads,
                          [&](const Quad *terms) { running = running + *terms; });
#pragma unroll
                for (float part : running.at)
                    all.at[0] += part;
            }
            return all;
        };
        return total<1, Sets>(order, of_lane, operator+<1>).at[0];
    }

    // A norm's lane has one running total. with(total, term, row) takes in its next element.
    template <int Count, class With, class Join>
    DEVICE Floats<Count> norm_total(With with, Join join) const {
        auto of_lane = [&](uint32_t any_row, uint32_t first, uint32_t lanes) {
            Floats<Count> all = {};
            for_quads(any_row, first, lanes, [&](const Quad *terms) {
                Quad quad = *terms;
#pragma unroll
                for (float term : quad.at)
                    all = with(all, term, any_row);
            });
            return all;
        };
        return total<Count, CHAIN_NORM_SETS>(shape.norm, of_lane, join);
    }

    DEVICE Moments moments() const {
        auto with = [](const Moments &moments, float term, uint32_t) {
            float terms = moments.at[TERMS] + 1;
            return with_term(moments, term, terms, reciprocal(terms));
        };
        return norm_total<3>(with, join_moments);
    }

    DEVICE float sum_of_squares() const {
        auto with = [](Floats<1> sum, float term, uint32_t) {
            return Floats<1>{{__fmaf_rn(term, term, sum.at[0])}};
        };
        return norm_total<1>(with, operator+<1>).at[0];
    }

    // Adds up the products of the row's elements with a factor, which are not rounded.
    DEVICE float scaled_sum(float factor) const {
        if (row < shape.rows && lane == 0)
            factors()[row] = factor;
        auto with = [&](Floats<1> sum, float term, uint32_t any_row) {
            return Floats<1>{{__fmaf_rn(term, factors()[any_row], sum.at[0])}};
        };
        return norm_total<1>(with, operator+<1>).at[0];
    }
};
