// The stand-in libcuda.so.1: its other launch entry points, and cuGetProcAddress.
#include "tests/standin/driver.h"

#include <cstring>
#include <utility>

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra) {
    return cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ,
                          config->blockDimX, config->blockDimY, config->blockDimZ,
                          config->sharedMemBytes, config->hStream, arguments, extra);
}

extern "C" CUresult cuLaunchKernelEx_ptsz(const CUlaunchConfig *config, CUfunction function,
                                          void **arguments, void **extra) {
    CUlaunchConfig per_thread = *config;
    per_thread.hStream = config->hStream ? config->hStream : CU_STREAM_PER_THREAD;
    return cuLaunchKernelEx(&per_thread, function, arguments, extra);
}

// Shunt knows no function of this name, as it knows none that a later driver adds.
extern "C" CUresult cuFutureFunction(double *sum, double term, long a, long b, long c, long d,
                                     long e, long on_stack) {
    *sum += term + static_cast<double>(a + b + c + d + e + on_stack);
    return CUDA_SUCCESS;
}

// A table whose id starts with 's' states its size, as most do.
CUresult cuGetExportTable(const void **table, const CUuuid *id) {
    static int data;
    static const void *const sized[] = {reinterpret_cast<void *>(3 * sizeof(void *)),
                                        (void *)cuFutureFunction, &data};
    *table = id->bytes[0] == 's' ? sized : sized + 1;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *) {
    bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    const std::pair<const char *, void *> functions[] = {
        {"cuGetProcAddress", (void *)cuGetProcAddress},
        {"cuLaunchKernel", (void *)cuLaunchKernel},
        {"cuLaunchKernelEx", per_thread ? (void *)cuLaunchKernelEx_ptsz : (void *)cuLaunchKernelEx},
        {"cuMemAlloc", (void *)cuMemAlloc},
        {"cuMemcpyDtoH", (void *)cuMemcpyDtoH},
        {"cuFutureFunction", (void *)cuFutureFunction},
    };
    *function = nullptr;
    for (auto [known, address] : functions)
        if (!strcmp(name, known))
            *function = address;
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
