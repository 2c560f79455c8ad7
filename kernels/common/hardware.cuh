// This header has everything that a kernel needs from the hardware. The tests compile the kernels
// for the CPU against a synchronous twin of it, so all inline assembly belongs here.
#pragma once

#include "kernels/common/dtype.h"

#include <assert.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>

#define DEVICE __device__ __forceinline__
#define DEVICE_RARE __device__ __noinline__

// Starts the definition of a kernel, whose body sees `params`. The other arguments are its launch
// bounds. A launch may carry a permit, which is a word that earlier work on the device has written.
// If that word is zero, the body does not run.
#define KERNEL(name, Params, ...)                                                                  \
    DEVICE void name##_body(const Params &params);                                                 \
    extern "C" __global__ void __launch_bounds__(__VA_ARGS__)                                      \
        shunt_##name(const uint32_t *permit, const __grid_constant__ Params params) {              \
        if (!permit || *permit)                                                                    \
            name##_body(params);                                                                   \
    }                                                                                              \
    DEVICE void name##_body(const Params &params)

DEVICE int64_t device_clock_ns() {
    int64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

DEVICE void spin_for(int64_t ns) {
    for (int64_t end = device_clock_ns() + ns; device_clock_ns() < end;)
        continue;
}

DEVICE char *dynamic_shared() {
    extern __shared__ __align__(128) char bytes[];
    return bytes;
}

DEVICE uint32_t shared_address(const void *pointer) {
    return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Returns the value, but hides where it came from. The compiler then neither computes it again at
// each use, nor moves what follows from it out of a loop and into many registers.
DEVICE uint32_t opaque(uint32_t value) {
    asm volatile("" : "+r"(value));
    return value;
}

template <class Byte> DEVICE Byte *opaque_shared(Byte *pointer) {
    return static_cast<Byte *>(__cvta_shared_to_generic(opaque(shared_address(pointer))));
}

// Starts a copy of 4, 8 or 16 aligned bytes to shared memory, which bypasses the registers. The
// largest bypasses L1 too, unless other threads will want the same bytes.
template <int Bytes = 16, bool IsReused = false>
DEVICE void copy_async(void *shared, const void *global) {
    uint32_t to = shared_address(shared);
    if constexpr (Bytes == 16 && !IsReused)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(global) : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(global), "n"(Bytes)
                     : "memory");
}

// Does the same for the first `bytes` of 16, and reads no others.
DEVICE void copy_async_start(void *shared, const void *global, uint32_t bytes) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)),
                 "l"(global), "r"(bytes)
                 : "memory");
}

// Does the same for all or none of them. The rest of the target is cleared in both cases.
template <int Bytes>
DEVICE void copy_async_or_clear(void *shared, const void *global, bool exists) {
    asm volatile("{\n.reg .pred lacks;\nsetp.eq.u32 lacks, %3, 0;\ncp.async.ca.shared.global [%0], "
                 "[%1], %2, lacks;\n}" ::"r"(shared_address(shared)),
                 "l"(global), "n"(Bytes), "r"(static_cast<uint32_t>(exists))
                 : "memory");
}

// Waits for this thread's copy_async calls.
DEVICE void copy_async_wait() {
    asm volatile("cp.async.wait_all;" ::: "memory");
}

DEVICE void prefetch(const void *global) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

// A kernel that is launched early (see KernelLaunch) calls this in every thread, before it touches
// global memory. It must not use read-only loads, which the compiler may move above the wait.
DEVICE void wait_for_earlier_work() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

DEVICE float rough_reciprocal(float value) {
    float reciprocal;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(value));
    return reciprocal;
}

DEVICE float rough_rsqrt(float value) {
    float root;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(value));
    return root;
}

DEVICE float rough_exp2(float value) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(value));
    return power;
}

// TMA is the GPU's engine for bulk copies. It exists from compute capability 9.0 on, and the rules
// choose it only there.
#if __CUDA_ARCH__ >= 900
#define TMA_ASM(...) asm volatile(__VA_ARGS__ : "memory")
#else
#define TMA_ASM(...) __trap()
#endif

// One thread initialises a barrier. The others may use it after the next __syncthreads.
DEVICE void barrier_init(uint64_t *barrier, uint32_t arrivals) {
    TMA_ASM("mbarrier.init.shared::cta.b64 [%0], %1;\n"
            "fence.proxy.async.shared::cta;" ::"r"(shared_address(barrier)),
            "r"(arrivals));
}

// Arrives at the barrier, and makes its current phase also wait for this many bytes of TMA copies.
DEVICE void barrier_expect(uint64_t *barrier, uint32_t bytes) {
    TMA_ASM("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(barrier)),
            "r"(bytes));
}

// Waits for the end of the barrier's phase with this parity. The first phase has parity 0.
DEVICE void barrier_wait(uint64_t *barrier, uint32_t parity) {
    TMA_ASM("{\n.reg .pred done;\n"
            "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
            "@!done bra again;\n}" ::"r"(shared_address(barrier)),
            "r"(parity));
}

// Starts a one-dimensional TMA copy. Both addresses and the size must be multiples of 16.
DEVICE void bulk_copy(void *shared, const void *global, uint32_t bytes, uint64_t *barrier) {
    TMA_ASM("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, "
            "[%3];" ::"r"(shared_address(shared)),
            "l"(global), "r"(bytes), "r"(shared_address(barrier)));
}

// Starts a TMA copy of one box, which is the block of a four-dimensional tensor that begins at
// `corner`. The tensor map must be among the kernel's parameters, and `shared` a multiple of 128.
DEVICE void tensor_copy(void *shared, const void *map, uint4 corner, uint64_t *barrier) {
    TMA_ASM("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], "
            "[%1, {%2, %3, %4, %5}], [%6];" ::"r"(shared_address(shared)),
            "l"(map), "r"(corner.x), "r"(corner.y), "r"(corner.z), "r"(corner.w),
            "r"(shared_address(barrier)));
}

// Returns the value of the thread whose index differs in these bits. The whole block must call
// this.
DEVICE float shuffle_xor(float value, uint32_t bits) {
    return __shfl_xor_sync(~0U, value, static_cast<int>(bits));
}

// These two must be called by the whole block. The first gives a thread near the warp's end its own
// value.
DEVICE uint32_t shuffle_down(uint32_t value, uint32_t distance) {
    return __shfl_down_sync(~0U, value, distance);
}

DEVICE uint32_t warp_votes(bool vote) {
    return __ballot_sync(~0U, vote);
}

// Fails as PyTorch's own kernels do: the thread ends, and the job gets a device-side assert.
DEVICE void fail_index_assert() {
    __assert_fail("index out of bounds", "Shunt's kernel", 0, "in the place of PyTorch's");
}

// Adds 4 or 16 aligned bytes of floats of this DType to memory. Each element is added atomically.
template <int Type, int Words> DEVICE void add_to_memory(char *address, const uint32_t *word) {
#if __CUDA_ARCH__ >= 900
#define ADD_VECTOR(kind)                                                                           \
    asm volatile("red.global.add." kind " [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(word[0]),   \
                 "r"(word[1]), "r"(word[2]), "r"(word[3])                                          \
                 : "memory")
    if constexpr (Words == 4) {
        if constexpr (Type == DTYPE_F32)
            ADD_VECTOR("v4.f32");
        else if constexpr (Type == DTYPE_BF16)
            ADD_VECTOR("noftz.v4.bf16x2");
        else
            ADD_VECTOR("noftz.v4.f16x2");
    }
#undef ADD_VECTOR
    constexpr int words_left = Words % 4;
#else
    constexpr int words_left = Words;
#endif
#pragma unroll
    for (int i = 0; i < words_left; i++) {
        auto low = static_cast<uint16_t>(word[i]), high = static_cast<uint16_t>(word[i] >> 16);
        if constexpr (Type == DTYPE_F32)
            atomicAdd(reinterpret_cast<float *>(address) + i, __uint_as_float(word[i]));
        else if constexpr (Type == DTYPE_BF16)
            atomicAdd(reinterpret_cast<__nv_bfloat162 *>(address) + i,
                      __nv_bfloat162(__nv_bfloat162_raw{low, high}));
        else
            atomicAdd(reinterpret_cast<__half2 *>(address) + i, __half2(__half2_raw{low, high}));
    }
}

// Does the same for one element of 16 bits, which is much slower than for a pair.
template <int Type> DEVICE void add_half_to_memory(char *address, uint16_t bits) {
    if constexpr (Type == DTYPE_BF16)
        atomicAdd(reinterpret_cast<__nv_bfloat16 *>(address), __ushort_as_bfloat16(bits));
    else
        atomicAdd(reinterpret_cast<__half *>(address), __ushort_as_half(bits));
}

// Returns true in the last of `blocks` blocks to call it. That block sees all that the others wrote
// before their calls, and the ticket is then zero again. The whole block must call this.
DEVICE bool is_last_block(uint32_t *ticket, uint32_t blocks) {
    uint32_t earlier = 0;
    __syncthreads();
    if (threadIdx.x == 0)
        asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(earlier)
                     : "l"(ticket), "r"(blocks - 1)
                     : "memory");
    return __syncthreads_or(threadIdx.x == 0 && earlier == blocks - 1);
}

DEVICE float quick_exp(float x) {
    return __expf(x);
}

// This is one predicated instruction. Written as an `if`, it can become a branch, across which no
// load is started early.
DEVICE void add_product_if(uint32_t counts, float a, float b, float &sum) {
    asm("{\n.reg .pred counts;\nsetp.ne.u32 counts, %3, 0;\n@counts fma.rn.f32 %0, %1, %2, %0;\n}"
        : "+f"(sum)
        : "f"(a), "f"(b), "r"(counts));
}

// A warp loads four matrices of 8 by 8 halves from shared memory, one for each word. Lane 8i + r
// points at row r of matrix i.
template <bool Transposes> DEVICE void load_matrices(const char *row, uint32_t (&word)[4]) {
#define LOAD_MATRICES(kind)                                                                        \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" kind ".shared.b16 {%0, %1, %2, %3}, [%4];"        \
                 : "=r"(word[0]), "=r"(word[1]), "=r"(word[2]), "=r"(word[3])                      \
                 : "r"(shared_address(row))                                                        \
                 : "memory")
    if constexpr (Transposes)
        LOAD_MATRICES(".trans");
    else
        LOAD_MATRICES("");
#undef LOAD_MATRICES
}

// A warp adds the product of 16 by 16 and 16 by 8 halves to its sums, on the tensor cores.
template <int Type>
DEVICE void multiply_matrices(const uint32_t (&a)[4], uint32_t b0, uint32_t b1, float (&sums)[4]) {
#define MULTIPLY(kind)                                                                             \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." kind "." kind ".f32 {%0, %1, %2, %3}, "           \
        "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                            \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                               \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
    if constexpr (Type == DTYPE_BF16)
        MULTIPLY("bf16");
    else
        MULTIPLY("f16");
#undef MULTIPLY
}
