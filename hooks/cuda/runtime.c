/* Hooks the CUDA runtime's launch functions, with one wrapper for each name and major version. */
#include "hooks/cuda/launch_path.h"
#include "shim/symbols.h"

#include <driver_types.h>

typedef cudaError_t LaunchKernel(const void *, dim3, dim3, void **, size_t, cudaStream_t);
typedef cudaError_t LaunchKernelEx(const cudaLaunchConfig_t *, const void *, void **);

static const cudaError_t no_runtime = cudaErrorSharedObjectSymbolNotFound;

_Static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute), "the driver takes these");

static inline cudaError_t launch_kernel(Binding *binding, const void *caller, CUstream stream_zero,
                                        const void *handle, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
    LaunchKernel *real = symbols_bind(binding, caller);
    if (!real)
        return no_runtime;
    if (!launch_is_wanted())
        return real(handle, grid, block, arguments, shared_bytes, stream);
    Launch launch = {
        handle, caller, real, grid, block, arguments, stream ? stream : stream_zero, shared_bytes};
    Forwarding forwarding;
    if (launch_take(&launch, &forwarding))
        return cudaSuccess;
    cudaError_t status = real(handle, grid, block, arguments, shared_bytes, stream);
    launch_end_forwarding(&forwarding, status == cudaSuccess);
    return status;
}

static inline cudaError_t launch_kernel_ex(Binding *binding, const void *caller,
                                           CUstream stream_zero, const cudaLaunchConfig_t *config,
                                           const void *handle, void **arguments) {
    LaunchKernelEx *real = symbols_bind(binding, caller);
    if (!real)
        return no_runtime;
    if (!launch_is_wanted() || !config)
        return real(config, handle, arguments);
    Launch launch = {handle,
                     caller,
                     real,
                     config->gridDim,
                     config->blockDim,
                     arguments,
                     config->stream ? config->stream : stream_zero,
                     config->dynamicSmemBytes,
                     (const CUlaunchAttribute *)config->attrs,
                     config->numAttrs};
    Forwarding forwarding;
    if (launch_take(&launch, &forwarding))
        return cudaSuccess;
    cudaError_t status = real(config, handle, arguments);
    launch_end_forwarding(&forwarding, status == cudaSuccess);
    return status;
}

#define PLAIN(name, major, stream_zero)                                                            \
    static cudaError_t hook_##name##_##major(const void *handle, dim3 grid, dim3 block,            \
                                             void **arguments, size_t shared,                      \
                                             cudaStream_t stream) {                                \
        return launch_kernel(&binding_##name##_##major, __builtin_return_address(0), stream_zero,  \
                             handle, grid, block, arguments, shared, stream);                      \
    }

#define EXTENDED(name, major, stream_zero)                                                         \
    static cudaError_t hook_##name##_##major(const cudaLaunchConfig_t *config, const void *handle, \
                                             void **arguments) {                                   \
        return launch_kernel_ex(&binding_##name##_##major, __builtin_return_address(0),            \
                                stream_zero, config, handle, arguments);                           \
    }

/* A row has the function's name, the form of its parameters, and what stream 0 means to it. */
#define ENTRY_POINTS(X, major)                                                                     \
    X(__cudaLaunchKernel, major, PLAIN, NULL)                                                      \
    X(__cudaLaunchKernel_ptsz, major, PLAIN, CU_STREAM_PER_THREAD)                                 \
    X(cudaLaunchKernel, major, PLAIN, NULL)                                                        \
    X(cudaLaunchKernel_ptsz, major, PLAIN, CU_STREAM_PER_THREAD)                                   \
    X(cudaLaunchKernelExC, major, EXTENDED, NULL)                                                  \
    X(cudaLaunchKernelExC_ptsz, major, EXTENDED, CU_STREAM_PER_THREAD)

#define HOOK(symbol, major, FORM, stream_zero)                                                     \
    static Binding binding_##symbol##_##major = {.name = #symbol,                                  \
                                                 .version = "libcudart.so." #major};               \
    FORM(symbol, major, stream_zero)                                                               \
    SHUNT_EXPORT_VERSION(hook_##symbol##_##major, #symbol "@libcudart.so." #major);

ENTRY_POINTS(HOOK, 12)
ENTRY_POINTS(HOOK, 13)
