// The kernels that index share these ways to find an item, and to store a result.
#pragma once

#include "kernels/common/digest.cuh"
#include "kernels/common/floats.cuh"
#include "kernels/index/index.h"

DEVICE int64_t integer_at(const char *address, uint32_t bytes) {
    return bytes == sizeof(int64_t) ? *reinterpret_cast<const int64_t *>(address)
                                    : *reinterpret_cast<const int32_t *>(address);
}

// These are an item's distances from the three bases, before its index has chosen a row.
struct Item {
    uint64_t list = 0, table = 0, index = 0;

    // With `First` of 1, the items are rows.
    template <int First> DEVICE static Item at(const IndexGeometry &geometry, uint32_t number) {
        Item item;
#pragma unroll
        for (uint32_t axis = First; axis < INDEX_AXES && axis < geometry.axes; axis++) {
            uint64_t place = split_off(number, geometry.size[axis]);
            item.list += place * geometry.list[axis];
            item.table += place * geometry.table[axis];
            item.index += place * geometry.index[axis];
        }
        return item;
    }

    DEVICE int64_t load_index(const IndexParams &params) const {
        return integer_at(params.arguments.index + index, params.geometry.index_bytes);
    }

    // Returns false if the table has no such row.
    DEVICE bool try_row(const IndexGeometry &geometry, int64_t given) {
        uint64_t row =
            static_cast<uint64_t>(given) + (geometry.wraps && given < 0 ? geometry.rows : 0);
        table += row * geometry.row_bytes;
        return row < geometry.rows;
    }

    // Does the same, but first fails with a device-side assert.
    DEVICE bool choose_row(const IndexGeometry &geometry, int64_t given) {
        bool exists = try_row(geometry, given);
        if (!exists)
            fail_index_assert();
        return exists;
    }
};

// Returns the digest of the vector's elements, as if they lay at this address.
DEVICE_RARE uint64_t digest_of_vector(const char *address, Vector vector, uint32_t bytes,
                                      uint32_t element_bytes) {
    uint64_t low = vector.word[0] | uint64_t{vector.word[1]} << 32;
    uint64_t high = vector.word[2] | uint64_t{vector.word[3]} << 32;
    if (element_bytes == sizeof vector)
        return digest_of(address, low, high);
    uint64_t digest = 0;
    for (uint32_t at = 0; at < bytes; at += element_bytes) {
        uint64_t bits = (at < sizeof low ? low : high) >> at % sizeof low * 8;
        digest += digest_of(address + at, bits & ~uint64_t{0} >> (64 - 8 * element_bytes), 0);
    }
    return digest;
}

// The whole block must make a Sink, and finish it.
struct Sink {
    const IndexSink &given;

    DEVICE static unsigned long long *block_digest() {
        return reinterpret_cast<unsigned long long *>(dynamic_shared());
    }

    DEVICE static uint32_t *block_flags() {
        return reinterpret_cast<uint32_t *>(block_digest() + 1);
    }

    DEVICE explicit Sink(const IndexParams &params) : given(params.arguments.sink) {
        if (given.mode == SINK_STORE)
            return;
        if (threadIdx.x == 0)
            *block_digest() = *block_flags() = 0;
        __syncthreads();
    }

    template <int Bytes>
    DEVICE void put(char *address, const Vector &vector, uint32_t element_bytes) const {
        if (given.mode == SINK_STORE)
            return store_bytes<Bytes>(address, vector);
        uint64_t made = digest_of_vector(address, vector, Bytes, element_bytes);
        uint64_t held = given.change ? digest_of_vector(address, load_bytes<Bytes>(address), Bytes,
                                                        element_bytes)
                                     : made;
        atomicAdd(block_digest(), given.mode == SINK_ADD_DIGEST ? made : 0 - held);
        if (made != held)
            atomicOr(block_flags(), given.change);
    }

    DEVICE void put_integer(char *array, uint64_t place, uint32_t bytes, uint32_t value) const {
        if (bytes == sizeof(int64_t))
            put<sizeof(int64_t)>(array + place * bytes, {{value}}, bytes);
        else
            put<sizeof(int32_t)>(array + place * bytes, {{value}}, bytes);
    }

    template <int Type, int Count>
    DEVICE void put_floats(char *address, const Floats<Count> &values) const {
        float pairs[Count + Count % 2] = {};
#pragma unroll
        for (int i = 0; i < Count; i++)
            pairs[i] = values.at[i];
        put<Count * type_bytes<Type>>(address, from_floats(pairs, Type), type_bytes<Type>);
    }

    DEVICE void finish() const {
        if (given.mode == SINK_STORE)
            return;
        __syncthreads();
        if (threadIdx.x == 0 && *block_digest())
            atomicAdd(given.digest, *block_digest());
        if (threadIdx.x == 0 && *block_flags())
            atomicOr(given.flags, *block_flags());
    }
};

#define DEFINE_INDEX_KERNEL(name, function, ...)                                                   \
    KERNEL(name, IndexParams, INDEX_THREADS, 4) {                                                  \
        wait_for_earlier_work();                                                                   \
        function<__VA_ARGS__>(params);                                                             \
    }
