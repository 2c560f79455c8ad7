// A block moves a stretch of memory to or from shared memory in vectors, however it is aligned. The
// copy starts as far past a multiple of 16 bytes as the original, so its room needs 32 spare bytes.
#pragma once

#include "kernels/common/elements.cuh"

DEVICE uint32_t skew_of(const char *address) {
    return reinterpret_cast<uintptr_t>(address) % sizeof(Vector);
}

// Returns where the copy will start, once the threads have called copy_async_wait and met.
DEVICE char *load_span(char *room, const char *first, uint32_t bytes) {
    uint32_t skew = skew_of(first), end = skew + bytes;
#pragma unroll 2
    for (uint32_t at = threadIdx.x * sizeof(Vector); at < end; at += blockDim.x * sizeof(Vector))
        copy_async_start(room + at, first - skew + at, min(end - at, uint32_t{sizeof(Vector)}));
    return room + skew;
}

// Another block may own the rest of the first and of the last vector, so those go two bytes at a
// time.
DEVICE void store_span(char *first, const char *room, uint32_t bytes) {
    constexpr uint32_t whole = sizeof(Vector), small = 2;
    uint32_t skew = skew_of(first), end = skew + bytes;
    uint32_t body = skew ? whole : 0, tail = max(end - end % whole, body);
    char *base = first - skew;
#pragma unroll 2
    for (uint32_t at = body + threadIdx.x * whole; at < tail; at += blockDim.x * whole)
        store_bytes<whole>(base + at, load_bytes<whole>(room + at));
    uint32_t at = threadIdx.x * small;
    at += at < body ? 0 : tail - body;
    if (at >= skew && at < end)
        store_bytes<small>(base + at, load_bytes<small>(room + at));
}
