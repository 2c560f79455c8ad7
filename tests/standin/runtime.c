/* The stand-in libcudart, built once for each major version. It passes launches to the driver. */
#include "tests/standin/standin.h"

#include <driver_types.h>

/* The caller's library keeps a handle in each stub, in place of the real runtime's registry. */
cudaError_t cudaGetFuncBySymbol(CUfunction *function, const void *stub) {
    *function = *(const CUfunction *)stub;
    return cudaSuccess;
}

_Atomic int standin_device_questions;

cudaError_t cudaGetDevice(int *device) {
    standin_device_questions++;
    return device ? (cudaError_t)cuCtxGetDevice(device) : cudaErrorInvalidValue;
}

/* The stand-in driver's first context is the primary one. */
cudaError_t cudaSetDevice(int device) {
    return device ? cudaErrorInvalidDevice : (cudaError_t)cuCtxSetCurrent((CUcontext)1);
}

cudaError_t cudaMalloc(CUdeviceptr *address, size_t bytes) {
    return (cudaError_t)cuMemAlloc(address, bytes);
}

static cudaError_t launch(CUfunction function, dim3 grid, dim3 block, void **arguments,
                          size_t shared, CUstream stream) {
    return (cudaError_t)cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                       (unsigned)shared, stream, arguments, NULL);
}

#define ENTRY_POINTS(suffix, stream_zero)                                                          \
    cudaError_t __cudaLaunchKernel##suffix(CUfunction kernel, dim3 grid, dim3 block,               \
                                           void **arguments, size_t shared, CUstream stream) {     \
        return launch(kernel, grid, block, arguments, shared, stream ? stream : (stream_zero));    \
    }                                                                                              \
    cudaError_t cudaLaunchKernel##suffix(const CUfunction *stub, dim3 grid, dim3 block,            \
                                         void **arguments, size_t shared, CUstream stream) {       \
        return launch(*stub, grid, block, arguments, shared, stream ? stream : (stream_zero));     \
    }                                                                                              \
    cudaError_t cudaLaunchKernelExC##suffix(const cudaLaunchConfig_t *config,                      \
                                            const CUfunction *stub, void **arguments) {            \
        return launch(*stub, config->gridDim, config->blockDim, arguments,                         \
                      config->dynamicSmemBytes, config->stream ? config->stream : (stream_zero));  \
    }

ENTRY_POINTS(, NULL)
ENTRY_POINTS(_ptsz, CU_STREAM_PER_THREAD)
