/* Enough of a CUDA runtime for real PyTorch to believe in an H100. Nothing runs: each launch goes
 * to a callback, and device memory is an arena at a fixed address, so that a test can map it again.
 */
#include <driver_types.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct Kernel {
    const void *stub;
    const char *name;
    const void *fatbin;
    struct Kernel *next;
} Kernel;

typedef struct {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
} Configuration;

/* Set by record.py. */
void (*recorder_on_launch)(const char *entry_point, const char *name, const void *fatbin,
                           const Configuration *configuration, void **arguments);
void (*recorder_on_memory)(const char *event, const void *address, int64_t bytes,
                           uintptr_t source_or_value);
char *recorder_next_free;

static Kernel *kernels;
static _Thread_local Configuration pushed;

void *__cudaRegisterFatBinary(void *wrapper) {
    return wrapper;
}

void __cudaRegisterFunction(void *const *wrapper, const void *stub, const char *name) {
    Kernel *kernel = malloc(sizeof *kernel);
    *kernel = (Kernel){stub, name, wrapper[1], kernels};
    kernels = kernel;
}

int __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
    pushed = (Configuration){grid, block, shared_bytes, stream};
    return cudaSuccess;
}

int __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                               cudaStream_t *stream) {
    *grid = pushed.grid;
    *block = pushed.block;
    *shared_bytes = pushed.shared_bytes;
    *stream = pushed.stream;
    return cudaSuccess;
}

int __cudaGetKernel(const void **kernel, const void *stub) {
    *kernel = stub;
    return cudaSuccess;
}

static int launch(const char *entry_point, const void *stub, Configuration configuration,
                  void **arguments) {
    const Kernel *kernel = kernels;
    while (kernel->stub != stub)
        kernel = kernel->next;
    recorder_on_launch(entry_point, kernel->name, kernel->fatbin, &configuration, arguments);
    return cudaSuccess;
}

int __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments) {
    return launch(__func__, kernel, (Configuration){grid, block}, arguments);
}

int cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments) {
    return launch(__func__, stub, (Configuration){grid, block}, arguments);
}

int cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *stub, void **arguments) {
    return launch(__func__, stub, (Configuration){config->gridDim, config->blockDim}, arguments);
}

int cudaMalloc(void **memory, size_t bytes) {
    *memory = recorder_next_free;
    /* Only cuBLAS's workspaces are this large. Nothing touches them, so they need no room. */
    if (bytes < 1 << 20)
        recorder_next_free += (bytes + 511) / 512 * 512;
    return cudaSuccess;
}

int cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    memcpy(to, from, bytes);
    if (recorder_on_memory && kind != cudaMemcpyDeviceToHost)
        recorder_on_memory(kind == cudaMemcpyHostToDevice ? "upload" : "copy", to, (int64_t)bytes,
                           (uintptr_t)from);
    return cudaSuccess;
}

int cudaMemsetAsync(void *to, int value, size_t bytes) {
    memset(to, value, bytes);
    if (recorder_on_memory)
        recorder_on_memory("memset", to, (int64_t)bytes, (uint8_t)value);
    return cudaSuccess;
}

/* PyTorch's caching allocator calls this for each block, with negative bytes for a free. The low
 * byte of `device` is 1 for a GPU. */
void report_memory(
    void *block, int64_t bytes, size_t allocated, size_t reserved,
    uint16_t device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

void report_memory(void *block, int64_t bytes, __attribute__((unused)) size_t allocated,
                   __attribute__((unused)) size_t reserved, uint16_t device) {
    if (recorder_on_memory && (uint8_t)device == 1)
        recorder_on_memory(bytes > 0 ? "allocate" : "free", block, llabs(bytes), 0);
}

#define ANSWER(function, value)                                                                    \
    int function(int *answer) {                                                                    \
        *answer = (value);                                                                         \
        return cudaSuccess;                                                                        \
    }
ANSWER(cudaGetDeviceCount, 1)
ANSWER(cudaGetDevice, 0)
ANSWER(cudaDriverGetVersion, 13000)
ANSWER(cudaRuntimeGetVersion, 13000)
ANSWER(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 2)

/* CUB chooses its kernels by these two. */
int cudaFuncGetAttributes(struct cudaFuncAttributes *attributes) {
    attributes->ptxVersion = attributes->binaryVersion = 90;
    return cudaSuccess;
}

int cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute) {
    *value = attribute == cudaDevAttrComputeCapabilityMajor    ? 9
             : attribute == cudaDevAttrComputeCapabilityMinor  ? 0
             : attribute == cudaDevAttrMultiProcessorCount     ? 132
             : attribute == cudaDevAttrMaxSharedMemoryPerBlock ? 48 << 10
             : attribute == cudaDevAttrWarpSize                ? 32
                                                               : INT16_MAX;
    return cudaSuccess;
}

int cudaStreamIsCapturing(__attribute__((unused)) cudaStream_t stream, int *status) {
    *status = cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

static const struct cudaDeviceProp h100 = {
    .name = "NVIDIA H100",
    .totalGlobalMem = 80UL << 30,
    .sharedMemPerBlock = 48 << 10,
    .regsPerBlock = 65536,
    .warpSize = 32,
    .maxThreadsPerBlock = 1024,
    .maxThreadsDim = {1024, 1024, 64},
    .maxGridSize = {INT32_MAX, 65535, 65535},
    .major = 9,
    .multiProcessorCount = 132,
    .maxThreadsPerMultiProcessor = 2048,
    .sharedMemPerMultiprocessor = 228 << 10,
};

int cudaGetDeviceProperties(struct cudaDeviceProp *properties) {
    *properties = h100;
    return cudaSuccess;
}

/* CUDA 12's cudaDeviceProp, where it differs from 13's. */
typedef struct {
    char same[384];
    int device_overlap, multiprocessors;
    char unused[232];
    int threads_per_multiprocessor;
} Properties12;
_Static_assert(offsetof(Properties12, threads_per_multiprocessor) == 624, "as in CUDA 12");

int cudaGetDeviceProperties_v2(Properties12 *properties) {
    *properties = (Properties12){.multiprocessors = h100.multiProcessorCount,
                                 .threads_per_multiprocessor = h100.maxThreadsPerMultiProcessor};
    memcpy(properties->same, &h100, sizeof properties->same);
    return cudaSuccess;
}
