// Runs a kernel's grid on the CPU: one block at a time, each thread a fiber.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector_types.h>

using KernelBody = void (*)(const void *params);

struct CpuKernel {
    const char *name;
    int max_threads;
    KernelBody body;
};

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

bool grid_register(const char *name, int max_threads, KernelBody body);
const CpuKernel *grid_find(const char *name);

// One grid runs at a time. Shared memory starts as garbage, in an allocation of its exact size.
void grid_run(const CpuKernel &kernel, dim3 grid, dim3 block, size_t shared_bytes,
              const void *params);

char *grid_shared();
void grid_yield();
void grid_sync_block();
void grid_sync_warp();

// These repeat declarations of standin.h, so that editing that header recompiles no kernel.
extern "C" void standin_fail_assert(void);
extern "C" int64_t standin_advance_clock(int64_t nanoseconds);
