// The CPU twin of kernels/common/hardware.cuh, and of the CUDA built-ins that the kernels use.
// Copies finish at once; threads are fibers that switch only where they wait.
#pragma once

#include "kernels/common/dtype.h"
#include "tests/standin/grid.h"
#include "tests/standin/tensor_map.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cassert>
#include <cmath>
#include <cstring>
#include <utility>

#define DEVICE inline
#define DEVICE_RARE inline

#define KERNEL(name, Params, ...)                                                                  \
    static void shunt_##name(const Params &params);                                                \
    static const bool registered_##name =                                                          \
        grid_register("shunt_" #name, std::max<int>({__VA_ARGS__}), [](const void *params) {       \
            shunt_##name(*static_cast<const Params *>(params));                                    \
        });                                                                                        \
    static void shunt_##name(const Params &params)

using std::max;
using std::min;

inline uint32_t __umulhi(uint32_t a, uint32_t b) {
    return uint64_t{a} * b >> 32;
}
inline uint32_t __funnelshift_r(uint32_t low, uint32_t high, uint32_t shift) {
    return (uint64_t{high} << 32 | low) >> shift % 32;
}
inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t selectors) {
    uint32_t word = 0;
    for (int i = 0; i < 4; i++)
        word |= ((uint64_t{high} << 32 | low) >> (selectors >> 4 * i & 7) * 8 & 0xff) << 8 * i;
    return word;
}
inline uint32_t atomicMax(uint32_t *address, uint32_t value) {
    return std::exchange(*address, max(*address, value));
}
inline unsigned long long atomicAdd(unsigned long long *address, unsigned long long value) {
    return std::exchange(*address, *address + value);
}
inline uint32_t atomicAdd(uint32_t *address, uint32_t value) {
    return std::exchange(*address, *address + value);
}
inline uint32_t atomicOr(uint32_t *address, uint32_t value) {
    return std::exchange(*address, *address | value);
}
inline int __ffs(int bits) {
    return __builtin_ffs(bits);
}
inline void __threadfence_system() {}
inline int64_t device_clock_ns() {
    return standin_advance_clock(0);
}
inline void spin_for(int64_t ns) {
    standin_advance_clock(ns);
}
inline float __uint_as_float(uint32_t bits) {
    return __builtin_bit_cast(float, bits);
}
inline uint32_t __float_as_uint(float value) {
    return __builtin_bit_cast(uint32_t, value);
}
inline float __fmaf_rn(float a, float b, float c) {
    return std::fma(a, b, c);
}
inline float __fadd_rn(float a, float b) {
    return a + b;
}
inline float __fsqrt_rn(float a) {
    return std::sqrt(a);
}
inline float __fmul_rn(float a, float b) {
    return a * b;
}
inline float __fdiv_rn(float a, float b) {
    return a / b;
}

inline void __syncthreads() {
    grid_sync_block();
}
inline void __syncwarp() {
    grid_sync_block();
}
inline char *dynamic_shared() {
    return grid_shared();
}

inline uint32_t opaque(uint32_t value) {
    return value;
}
template <class Byte> Byte *opaque_shared(Byte *pointer) {
    return pointer;
}

inline void copy_aligned(void *to, const void *from, uint32_t bytes, uint32_t alignment = 16) {
    uintptr_t addresses = reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from);
    assert((addresses | bytes) % alignment == 0);
    std::memcpy(to, from, bytes);
}

template <int Bytes = 16, bool IsReused = false> void copy_async(void *shared, const void *global) {
    copy_aligned(shared, global, Bytes, Bytes);
}
inline void copy_async_start(void *shared, const void *global, uint32_t bytes) {
    copy_aligned(shared, global, 0);
    std::memset(shared, 0, 16);
    std::memcpy(shared, global, bytes);
}
template <int Bytes> void copy_async_or_clear(void *shared, const void *global, bool exists) {
    exists ? copy_aligned(shared, global, Bytes, Bytes) : void(std::memset(shared, 0, Bytes));
}
inline void copy_async_wait() {}
inline void prefetch(const void *global) {
    (void)*static_cast<const volatile char *>(global);
}
inline void wait_for_earlier_work() {}
inline float rough_reciprocal(float value) {
    return 1 / value;
}
inline float rough_rsqrt(float value) {
    return static_cast<float>(1 / std::sqrt(static_cast<double>(value)));
}
inline float rough_exp2(float value) {
    return std::exp2(value);
}

struct TwinBarrier {
    int32_t pending_bytes;
    uint16_t arrivals;
    uint16_t pending : 15;
    uint16_t phase : 1;
};

inline void barrier_update(uint64_t *word, int arrivals, int32_t bytes) {
    auto barrier = __builtin_bit_cast(TwinBarrier, *word);
    barrier.pending -= arrivals;
    barrier.pending_bytes += bytes;
    if (barrier.pending == 0 && barrier.pending_bytes == 0) {
        barrier.pending = barrier.arrivals;
        barrier.phase ^= 1;
    }
    *word = __builtin_bit_cast(uint64_t, barrier);
}

inline void barrier_init(uint64_t *barrier, uint32_t arrivals) {
    auto count = static_cast<uint16_t>(arrivals);
    *barrier = __builtin_bit_cast(uint64_t, (TwinBarrier{0, count, count, 0}));
}

inline void barrier_expect(uint64_t *barrier, uint32_t bytes) {
    barrier_update(barrier, 1, bytes);
}

inline void barrier_wait(uint64_t *barrier, uint32_t parity) {
    while (__builtin_bit_cast(TwinBarrier, *barrier).phase == parity)
        grid_yield();
}

inline void bulk_copy(void *shared, const void *global, uint32_t bytes, uint64_t *barrier) {
    copy_aligned(shared, global, bytes);
    barrier_update(barrier, 0, -static_cast<int32_t>(bytes));
}

inline void tensor_copy(void *shared, const void *map, uint4 corner, uint64_t *barrier) {
    TwinTensorMap tensor;
    std::memcpy(&tensor, map, sizeof tensor);
    assert(reinterpret_cast<uintptr_t>(shared) % 128 == 0);
    uint32_t elements = tensor.box[0] * tensor.box[1] * tensor.box[2] * tensor.box[3];
    size_t bytes = tensor.stride[0];
    std::memset(shared, 0, elements * bytes);
    for (uint32_t element = 0; element < elements; element++) {
        uint64_t at[] = {corner.x, corner.y, corner.z, corner.w};
        uint64_t offset = 0;
        bool inside = true;
        for (uint32_t axis = 0, rest = element; axis < tensor.rank; rest /= tensor.box[axis++]) {
            at[axis] += rest % tensor.box[axis];
            inside &= at[axis] < tensor.size[axis];
            offset += at[axis] * tensor.stride[axis];
        }
        if (inside)
            std::memcpy(static_cast<char *>(shared) + element * bytes, tensor.base + offset, bytes);
    }
    barrier_update(barrier, 0, -static_cast<int32_t>(elements * bytes));
}

inline float shuffle_xor(float value, uint32_t bits) {
    static float values[1024];
    assert(bits < 32 && blockDim.x % 32 == 0);
    values[threadIdx.x] = value;
    __syncthreads();
    float other = values[threadIdx.x ^ bits];
    __syncthreads();
    return other;
}

inline uint32_t shuffle_down(uint32_t value, uint32_t distance) {
    static uint32_t values[1024];
    values[threadIdx.x] = value;
    __syncthreads();
    uint32_t other = threadIdx.x % 32 + distance < 32 ? values[threadIdx.x + distance] : value;
    __syncthreads();
    return other;
}

inline uint32_t warp_votes(bool vote) {
    static bool votes[1024];
    votes[threadIdx.x] = vote;
    __syncthreads();
    uint32_t bits = 0;
    for (uint32_t lane = 0; lane < 32; lane++)
        bits |= uint32_t{votes[threadIdx.x / 32 * 32 + lane]} << lane;
    __syncthreads();
    return bits;
}

// The thread goes on here, and must leave out the access.
inline void fail_index_assert() {
    standin_fail_assert();
}

template <int Type> void add_half_to_memory(char *address, uint16_t bits) {
    using Half = std::conditional_t<Type == DTYPE_BF16, __nv_bfloat16, __half>;
    Half &sum = *reinterpret_cast<Half *>(address);
    Half term;
    std::memcpy(static_cast<void *>(&term), &bits, sizeof bits);
    sum = Half(float(sum) + float(term));
}

template <int Type, int Words> void add_to_memory(char *address, const uint32_t *word) {
    assert(reinterpret_cast<uintptr_t>(address) % (4 * Words) == 0);
    for (int i = 0; i < Words; i++, address += 4)
        if constexpr (Type == DTYPE_F32) {
            *reinterpret_cast<float *>(address) += __uint_as_float(word[i]);
        } else {
            add_half_to_memory<Type>(address, static_cast<uint16_t>(word[i]));
            add_half_to_memory<Type>(address + 2, static_cast<uint16_t>(word[i] >> 16));
        }
}

inline bool is_last_block(uint32_t *ticket, uint32_t blocks) {
    __syncthreads();
    if (threadIdx.x == 0)
        *ticket = (*ticket + 1) % blocks;
    __syncthreads();
    return *ticket == 0;
}

inline float quick_exp(float x) {
    return std::exp(x);
}
inline float rsqrtf(float x) {
    return 1 / std::sqrt(x);
}

inline void add_product_if(uint32_t counts, float a, float b, float &sum) {
    sum = counts ? std::fma(a, b, sum) : sum;
}

template <bool Transposes> void load_matrices(const char *row, uint32_t (&word)[4]) {
    static const uint16_t *rows[1024];
    assert(reinterpret_cast<uintptr_t>(row) % 16 == 0);
    rows[threadIdx.x] = reinterpret_cast<const uint16_t *>(row);
    grid_sync_warp();
    size_t lane = threadIdx.x % 32, across = lane / 4, along = lane % 4 * 2;
    for (size_t i = 0; i < 4; i++) {
        const uint16_t **matrix = rows + threadIdx.x - lane + 8 * i;
        word[i] = Transposes ? matrix[along][across] | uint32_t{matrix[along + 1][across]} << 16
                             : matrix[across][along] | uint32_t{matrix[across][along + 1]} << 16;
    }
    grid_sync_warp();
}

template <int Type>
void multiply_matrices(const uint32_t (&a)[4], uint32_t b0, uint32_t b1, float (&sums)[4]) {
    static struct {
        std::conditional_t<Type == DTYPE_BF16, __nv_bfloat16, __half> a[4][2], b[2][2];
    } lanes[1024];
    const uint32_t words[] = {a[0], a[1], a[2], a[3], b0, b1};
    std::memcpy(static_cast<void *>(&lanes[threadIdx.x]), words, sizeof words);
    grid_sync_warp();
    uint32_t lane = threadIdx.x % 32;
    const auto *warp = lanes + threadIdx.x - lane;
    for (uint32_t i = 0; i < 4; i++)
        for (uint32_t k = 0; k < 16; k++)
            sums[i] += float(warp[lane / 4 * 4 + k % 8 / 2].a[i / 2 + k / 8 * 2][k % 2]) *
                       float(warp[(lane % 4 * 2 + i % 2) * 4 + k % 8 / 2].b[k / 8][k % 2]);
    grid_sync_warp();
}
