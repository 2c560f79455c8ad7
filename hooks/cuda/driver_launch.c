/* Hooks the driver's launch functions, which Triton, XLA and statically linked runtimes call. Their
 * kernels are counted by name and may be queued, but are never decoded. */
#include "hooks/cuda/driver_hooks.h"
#include "hooks/cuda/launch_path.h"

/* Returns false unless `extra` holds a buffer and its size, and nothing else. */
static bool read_packed(void **extra, void **buffer, uint16_t *bytes) {
    const size_t *size = NULL;
    *buffer = NULL;
    for (; *extra != CU_LAUNCH_PARAM_END; extra += 2)
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            *buffer = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[1];
        else
            return false;
    if (!*buffer || !size || !*size || *size > UINT16_MAX)
        return false;
    *bytes = (uint16_t)*size;
    return true;
}

static CUresult forward(DriverCall *call, CUfunction function) {
    launch_forwarding->function = function;
    launch_forwarding->driver_function = call->real;
    CUresult failure = queue_failure;
    return failure ? failure : driver_allocate(call);
}

static CUresult serve(DriverCall *call, Launch launch, void **extra) {
    CUfunction function = (CUfunction)launch.handle;
    if (launch_forwarding)
        return forward(call, function);
    void *buffer;
    uint16_t bytes;
    if (!function || !launch_is_wanted() ||
        (extra && (launch.arguments || !read_packed(extra, &buffer, &bytes))))
        return driver_forward_in_order(call, launch.stream);
    if (extra) {
        launch.is_packed = true;
        launch.arguments = &buffer;
        launch.parameter_bytes = &bytes;
    }
    Forwarding forwarding;
    if (launch_take(&launch, &forwarding))
        return CUDA_SUCCESS;
    CUresult result = forward(call, function);
    launch_end_forwarding(&forwarding, result == CUDA_SUCCESS);
    return result;
}

static dim3 three_at(const Word *words) {
    return (dim3){(unsigned)words[0], (unsigned)words[1], (unsigned)words[2]};
}

/* The parameters are (function, grid x, y and z, block x, y and z, shared bytes, stream, arguments,
 * extra). */
CUresult driver_launch(DriverCall *call) {
    Launch launch = {.handle = DRIVER_ARGUMENT(call, 0, CUfunction),
                     .grid = three_at(&call->argument[1]),
                     .block = three_at(&call->argument[4]),
                     .shared_bytes = DRIVER_ARGUMENT(call, 7, unsigned),
                     .stream = driver_call_stream(call, DRIVER_ARGUMENT(call, 8, CUstream)),
                     .arguments = DRIVER_ARGUMENT(call, 9, void **)};
    return serve(call, launch, DRIVER_ARGUMENT(call, 10, void **));
}

/* The parameters are (configuration, function, arguments, extra). */
CUresult driver_launch_extended(DriverCall *call) {
    const CUlaunchConfig *config = DRIVER_ARGUMENT(call, 0, const CUlaunchConfig *);
    if (!config)
        return driver_forward_in_order(call, NULL);
    Launch launch = {.handle = DRIVER_ARGUMENT(call, 1, CUfunction),
                     .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                     .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                     .shared_bytes = config->sharedMemBytes,
                     .stream = driver_call_stream(call, config->hStream),
                     .arguments = DRIVER_ARGUMENT(call, 2, void **),
                     .attributes = config->attrs,
                     .attribute_count = config->numAttrs};
    return serve(call, launch, DRIVER_ARGUMENT(call, 3, void **));
}
