// These functions move a thread's elements of one operand between global memory and the thread's
// slots or registers. They touch no other bytes, and use vectors wherever the addresses allow.
#pragma once

#include "kernels/chain/program.h"
#include "kernels/common/elements.cuh"

// A strip is a thread's elements of one operand. Element i of quad q lies at
// first + q * quad_step + i * element_step.
struct Strip {
    char *first;
    uint32_t element_step, quad_step;

    DEVICE bool is_aligned(uint32_t step, uint32_t bytes) const {
        return (static_cast<uint32_t>(reinterpret_cast<uintptr_t>(first)) | step) % bytes == 0;
    }
};

// Says which of a thread's elements exist: bit 4 * q + i stands for element i of quad q. Within a
// quad, and along the quads, those that exist come first.
struct Inside {
    uint32_t bits;

    DEVICE static constexpr uint32_t all(int quads) {
        return ~0U >> (32 - quads * CHAIN_QUAD);
    }

    // Tests of this copy stay in the rare code that needs them.
    DEVICE Inside unseen() const {
        return {opaque(bits)};
    }

    DEVICE bool has(int quad, int element = 0) const {
        return bits & 1U << (quad * CHAIN_QUAD + element);
    }

    // Returns true if each quad is whole or wholly missing.
    DEVICE bool has_whole_quads() const {
        return ((bits ^ bits >> 3) & 0x11111111) == 0;
    }
};

// A slot is a thread's 16 bytes in each of a few rows of shared memory. A row has such bytes for
// every thread of a warp, so the warp reads it without bank conflicts.
struct Slot {
    char *first;

    DEVICE char *at(uint32_t byte) const {
        return first + byte / CHAIN_VECTOR_BYTES * (CHAIN_WARP * CHAIN_VECTOR_BYTES) +
               byte % CHAIN_VECTOR_BYTES;
    }
};

template <int Bytes, int Quads> struct Mover {
    static constexpr int quad_bytes = Bytes * CHAIN_QUAD;
    using QuadVectors = Vector[Quads];

    Strip strip;
    Inside inside;

    DEVICE bool quads_are_vectors() const {
        return strip.element_step == Bytes && strip.is_aligned(strip.quad_step, quad_bytes) &&
               inside.has_whole_quads();
    }

    // If a thread has four quads of a transposed operand, they form a square whose columns are
    // vectors.
    DEVICE bool columns_are_vectors() const {
        return Quads == CHAIN_QUAD && strip.quad_step == Bytes &&
               strip.is_aligned(strip.element_step, quad_bytes) &&
               inside.bits == Inside::all(Quads);
    }

    DEVICE static Vector column_of(const Vector *square, int index) {
        Vector column = {};
#pragma unroll
        for (int i = 0; i < CHAIN_QUAD; i++)
            set_element<Bytes>(column, i, get_element<Bytes>(square[i], index));
        return column;
    }

    // Calls body(quad, address) for each quad that exists. Most threads have all, and test none.
    template <class Body> DEVICE void for_quads(Body body) const {
        char *address = strip.first;
        if (inside.bits == Inside::all(Quads)) {
#pragma unroll
            for (int quad = 0; quad < Quads; quad++, address += strip.quad_step)
                body(quad, address);
            return;
        }
        Inside some = inside.unseen();
#pragma unroll
        for (int quad = 0; quad < Quads; quad++, address += strip.quad_step)
            if (some.has(quad))
                body(quad, address);
    }

    // Calls body(quad, element, address) for each element that exists.
    template <class Body> DEVICE void for_elements(Body body) const {
        Inside some = inside.unseen();
        char *first = strip.first;
#pragma unroll
        for (int quad = 0; quad < Quads; quad++, first += strip.quad_step) {
            char *address = first;
#pragma unroll
            for (int i = 0; i < CHAIN_QUAD; i++, address += strip.element_step)
                if (some.has(quad, i))
                    body(quad, i, address);
        }
    }

    DEVICE char *column_at(int index) const {
        return strip.first + uint64_t{strip.element_step} * index;
    }

    DEVICE void load_columns(QuadVectors &quads) const {
        Vector columns[CHAIN_QUAD];
#pragma unroll
        for (int i = 0; i < CHAIN_QUAD; i++)
            columns[i] = load_bytes<quad_bytes>(column_at(i));
#pragma unroll
        for (int i = 0; i < CHAIN_QUAD; i++)
            quads[i] = column_of(columns, i);
    }

    DEVICE void store_columns(const QuadVectors &quads) const {
#pragma unroll
        for (int i = 0; i < CHAIN_QUAD; i++)
            store_bytes<quad_bytes>(column_at(i), column_of(quads, i));
    }

    DEVICE void load_broadcast(QuadVectors &quads) const {
        for_quads([&](int quad, const char *address) { quads[quad] = load_bytes<Bytes>(address); });
#pragma unroll
        for (Vector &quad : quads)
            quad = splat<Bytes>(quad);
    }

    template <class Source> DEVICE void load_elements(QuadVectors &quads, Source source) const {
        uint32_t elements[Quads][CHAIN_QUAD] = {};
        for_elements([&](int quad, int i, const char *address) {
            elements[quad][i] = load_bytes<Bytes>(source(address)).word[0];
        });
#pragma unroll
        for (int quad = 0; quad < Quads; quad++)
#pragma unroll
            for (int i = 0; i < CHAIN_QUAD; i++)
                set_element<Bytes>(quads[quad], i, {{elements[quad][i]}});
    }

    // A copy that bypassed L1 would make all SMs queue at L2 for a small broadcast input.
    DEVICE void start_vectors(Slot slot, bool is_reused) const {
        if (quad_bytes == 16 && is_reused)
            return for_quads([&](int quad, const char *address) {
                copy_async<quad_bytes, true>(slot.at(quad * quad_bytes), address);
            });
        for_quads([&](int quad, const char *address) {
            copy_async<quad_bytes>(slot.at(quad * quad_bytes), address);
        });
    }

    // The slot is filled once copy_async_wait has returned.
    DEVICE void start_load(Slot slot, bool is_reused) const {
        if (quads_are_vectors())
            return start_vectors(slot, is_reused);
        QuadVectors quads = {};
        if (strip.element_step == 0)
            load_broadcast(quads);
        else if (columns_are_vectors())
            load_columns(quads);
        else
            load_elements(quads, [](const char *address) { return address; });
        fill(slot, quads);
    }

    DEVICE void fill(Slot slot, const QuadVectors &quads) const {
#pragma unroll
        for (int quad = 0; quad < Quads; quad++)
            store_bytes<quad_bytes>(slot.at(quad * quad_bytes), quads[quad]);
    }

    DEVICE void start_rolled(Slot slot, const ChainRoll &roll) const {
        auto source = [&](const char *address) {
            auto offset = static_cast<uint32_t>(address - roll.origin);
            bool wraps = split_off(offset, roll.period) + roll.shift >= roll.period.divisor;
            return address + static_cast<int32_t>(roll.shift - (wraps ? roll.period.divisor : 0));
        };
        auto origin = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(roll.origin));
        if (quads_are_vectors() && (origin | roll.shift | roll.period.divisor) % quad_bytes == 0)
            return for_quads([&](int quad, const char *address) {
                copy_async<quad_bytes>(slot.at(quad * quad_bytes), source(address));
            });
        QuadVectors quads = {};
        load_elements(quads, source);
        fill(slot, quads);
    }

    DEVICE void store(const QuadVectors &quads) const {
        if (quads_are_vectors())
            for_quads(
                [&](int quad, char *address) { store_bytes<quad_bytes>(address, quads[quad]); });
        else if (columns_are_vectors())
            store_columns(quads);
        else
            for_elements([&](int quad, int i, char *address) {
                store_bytes<Bytes>(address, get_element<Bytes>(quads[quad], i));
            });
    }
};
