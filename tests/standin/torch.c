/* The stand-in libtorch_cuda.so. It launches what a test gives it, through any entry point. */
#include "tests/standin/standin.h"

#include <driver_types.h>
#include <stdatomic.h>
#include <string.h>

enum {
    MAX_KERNELS = 8192
};

typedef cudaError_t LaunchKernel(const void *, dim3, dim3, void **, size_t, CUstream);
typedef cudaError_t LaunchKernelEx(const cudaLaunchConfig_t *, const void *, void **);

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the vendor's names */
LaunchKernel __cudaLaunchKernel, __cudaLaunchKernel_ptsz, cudaLaunchKernel, cudaLaunchKernel_ptsz;
LaunchKernelEx cudaLaunchKernelExC, cudaLaunchKernelExC_ptsz;

/* A host stub has to lie inside this library. */
static CUkernel stubs[MAX_KERNELS];
static atomic_int stub_count;

const CUkernel *torch_add_kernel(const char *name, int parameter_count, const size_t *bytes) {
    CUkernel *stub = &stubs[stub_count++];
    *stub = standin_add_kernel(name, parameter_count, bytes);
    return stub;
}

/* `geometry` is the grid and then the block. `attributes` is for the ExC entry points. */
cudaError_t torch_launch(const char *entry_point, const CUkernel *stub, const dim3 geometry[2],
                         void **arguments, CUstream stream, unsigned attributes) {
    bool per_thread = strstr(entry_point, "_ptsz");
    if (strstr(entry_point, "ExC")) {
        cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticStreamSerialization};
        cudaLaunchConfig_t config = {geometry[0], geometry[1], 0, stream, &attribute, attributes};
        return (per_thread ? cudaLaunchKernelExC_ptsz : cudaLaunchKernelExC)(&config, stub,
                                                                             arguments);
    }
    if (entry_point[0] == '_')
        return (per_thread ? __cudaLaunchKernel_ptsz : __cudaLaunchKernel)(
            *stub, geometry[0], geometry[1], arguments, 0, stream);
    return (per_thread ? cudaLaunchKernel_ptsz : cudaLaunchKernel)(stub, geometry[0], geometry[1],
                                                                   arguments, 0, stream);
}

cudaError_t cudaGetDevice(int *device);

/* This is no tail call, so that the runtime's hook sees this library as its caller. */
int torch_device(void) {
    int device;
    return cudaGetDevice(&device) ? -1 : device;
}
