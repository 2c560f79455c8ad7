// These functions give an element the random number that PyTorch's dropout gives it.
#pragma once

#include "kernels/chain/strip.cuh"

// This is Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3",
// 2011.
DEVICE Vector philox(uint64_t count, uint32_t sequence, uint64_t seed) {
    auto low = [](uint64_t both) { return static_cast<uint32_t>(both); };
    auto high = [](uint64_t both) { return static_cast<uint32_t>(both >> 32); };
    Vector state = {{low(count), high(count), sequence, 0}};
#pragma unroll
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t first = uint64_t{0xd2511f53} * state.word[0];
        uint64_t second = uint64_t{0xcd9e8d57} * state.word[2];
        state = {{high(second) ^ state.word[1] ^ (low(seed) + round * 0x9e3779b9), low(second),
                  high(first) ^ state.word[3] ^ (high(seed) + round * 0xbb67ae85), low(first)}};
    }
    return state;
}

// Returns the random words of the four elements from position 4 * quad on.
DEVICE Vector draw_quad(const ChainDraw &draw, uint32_t quad) {
    uint32_t round = quad >> draw.vector_quads;
    uint32_t thread = split_off(round, draw.threads);
    uint32_t earlier = round << draw.vector_quads | (quad & ((1U << draw.vector_quads) - 1));
    return philox(draw.first_count + earlier, thread, draw.seed);
}

// cuRAND turns a word into a float above 0 and up to 1 in this way.
DEVICE bool is_below(uint32_t word, float probability) {
    return __fmaf_rn(static_cast<float>(word), 0x1p-32F, 0x1p-33F) < probability;
}

// Sets each of a thread's elements to 1 with this probability, and otherwise to 0.
template <int Count>
DEVICE void draw_mask(const ChainDraw &draw, const Strip &positions, float probability,
                      float (&mask)[Count]) {
    auto first = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(positions.first));
    if (positions.element_step == 1 && positions.is_aligned(positions.quad_step, CHAIN_QUAD)) {
#pragma unroll
        for (int q = 0; q < Count / CHAIN_QUAD; q++) {
            Vector words = draw_quad(draw, (first + q * positions.quad_step) / CHAIN_QUAD);
#pragma unroll
            for (int i = 0; i < CHAIN_QUAD; i++)
                mask[q * CHAIN_QUAD + i] = is_below(words.word[i], probability);
        }
        return;
    }
    uint32_t bits = 0;
#pragma unroll 1
    for (uint32_t i = 0; i < Count; i++) {
        uint32_t position =
            first + i / CHAIN_QUAD * positions.quad_step + i % CHAIN_QUAD * positions.element_step;
        Vector words = draw_quad(draw, position / CHAIN_QUAD);
        uint32_t even = position & 2 ? words.word[2] : words.word[0];
        uint32_t odd = position & 2 ? words.word[3] : words.word[1];
        bits |= static_cast<uint32_t>(is_below(position & 1 ? odd : even, probability)) << i;
    }
#pragma unroll
    for (int i = 0; i < Count; i++)
        mask[i] = bits >> i & 1 ? 1.0F : 0.0F;
}
