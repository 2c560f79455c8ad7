/* A runtime, or a preload in front of one, whose launches return ID so that a test can tell which
 * was reached. With CHAIN it passes the call on, and adds its ID to the answer. */
#include <dlfcn.h>
#include <driver_types.h>

#ifndef ID
#define ID 0
#endif
#ifndef CHAIN
#define CHAIN 0
#endif

typedef int Launch(const void *, dim3, dim3, void **, size_t, void *);

int cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                     void *stream) {
    Launch *next =
        CHAIN ? (Launch *)dlvsym(RTLD_NEXT, "cudaLaunchKernel", "libcudart.so.12") : NULL;
    return ID + (next ? next(kernel, grid, block, arguments, shared, stream) : 0);
}
