#include "hooks/launch/launch.h"

#include "shim/symbols.h"

#include <driver_types.h>

/* When the next entry point belongs to another preloaded library and not to the runtime, the
 * caller's own runtime is asked. If one of the calls below fails the launch would fail too, so they
 * leave no error that the job would not have seen. */
static void *runtime_function(const Launch *launch, const char *name) {
    void *function = symbols_beside(launch->runtime, name);
    return function ? function : symbols_beside(launch->caller, name);
}

bool launch_bind_context(const Launch *launch) {
    CUcontext current;
    if (!driver_load() || driver.cuCtxGetCurrent(&current) || current)
        return false;
    cudaError_t (*get_device)(int *) = runtime_function(launch, "cudaGetDevice");
    cudaError_t (*set_device)(int) = runtime_function(launch, "cudaSetDevice");
    int device;
    return get_device && set_device && !get_device(&device) && !set_device(device);
}

/* Only the runtime knows its host stubs. */
static CUfunction function_of_stub(const Launch *launch) {
    cudaError_t (*get_function)(CUfunction *, const void *) =
        runtime_function(launch, "cudaGetFuncBySymbol");
    CUfunction function;
    return get_function && get_function(&function, launch->handle) == cudaSuccess ? function : NULL;
}

void *launch_driver_handle(const Launch *launch) {
    if (launch->function)
        return launch->function;
    bool is_stub = launch->runtime && symbols_in_any_object(launch->handle);
    return is_stub ? function_of_stub(launch) : (void *)launch->handle;
}

static CUresult launch_in_driver(const Launch *launch) {
    CUfunction function = launch_driver_handle(launch);
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    size_t packed_bytes = launch->is_packed ? launch->parameter_bytes[0] : 0;
    void *packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, launch->is_packed ? *launch->arguments : NULL,
                      CU_LAUNCH_PARAM_BUFFER_SIZE, &packed_bytes, CU_LAUNCH_PARAM_END};
    void **arguments = launch->is_packed ? NULL : launch->arguments;
    void **extra = launch->is_packed ? packed : NULL;
    dim3 grid = launch->grid;
    dim3 block = launch->block;
    unsigned shared_bytes = (unsigned)launch->shared_bytes;
    if (!launch->attribute_count)
        return driver.cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                     shared_bytes, launch->stream, arguments, extra);
    CUlaunchConfig config = {grid.x,
                             grid.y,
                             grid.z,
                             block.x,
                             block.y,
                             block.z,
                             shared_bytes,
                             launch->stream,
                             (CUlaunchAttribute *)launch->attributes,
                             launch->attribute_count};
    return driver.cuLaunchKernelEx(&config, function, arguments, extra);
}

CUresult launch_forward(const Launch *launch) {
    LapId lap = stopwatch_begin(launch->stream, launch->name);
    CUresult result = launch_in_driver(launch);
    stopwatch_end(lap);
    return result;
}
