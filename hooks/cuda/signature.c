#include "hooks/cuda/signature.h"

#include "shim/symbols.h"

#include <dlfcn.h>
#include <driver_types.h>

static bool read_from_driver(void *handle, bool is_function, KernelSignature *signature) {
    if (is_function ? driver.cuFuncGetName(&signature->name, handle)
                    : driver.cuKernelGetName(&signature->name, handle))
        return false;
    int count = 0;
    for (size_t offset; count < SIGNATURE_MAX_PARAMETERS; count++) {
        size_t *bytes = &signature->parameter_bytes[count];
        if (is_function ? driver.cuFuncGetParamInfo(handle, (size_t)count, &offset, bytes)
                        : driver.cuKernelGetParamInfo(handle, (size_t)count, &offset, bytes))
            break;
    }
    signature->parameter_count = count;
    return true;
}

/* Only the runtime knows its host stubs. Where this call fails the launch fails too, so it leaves
 * no error that the job would not have seen. A later preload has no runtime beside it, and then the
 * caller's own is asked. */
static CUfunction function_of_stub(const Launch *launch) {
    static const char name[] = "cudaGetFuncBySymbol";
    cudaError_t (*get_function)(CUfunction *, const void *) = symbols_beside(launch->runtime, name);
    if (!get_function)
        get_function = symbols_beside(launch->caller, name);
    CUfunction function;
    return get_function && get_function(&function, launch->handle) == cudaSuccess ? function : NULL;
}

void *signature_driver_handle(const Launch *launch) {
    Dl_info object;
    bool is_stub = launch->runtime && dladdr(launch->handle, &object);
    return is_stub ? function_of_stub(launch) : (void *)launch->handle;
}

bool signature_read(const Launch *launch, KernelSignature *signature) {
    void *handle = signature_driver_handle(launch);
    if (!handle || !driver_load())
        return false;
    /* Both interfaces accept both kinds of handle, so try the usual kind first. */
    bool is_function = handle != launch->handle || !launch->runtime;
    return read_from_driver(handle, is_function, signature) ||
           read_from_driver(handle, !is_function, signature);
}
