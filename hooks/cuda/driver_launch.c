/* The driver's launch functions, which Triton, XLA and statically linked runtimes take with dlsym
 * or cuGetProcAddress. Their kernels are counted by name and always forwarded. */
#include "hooks/cuda/launch.h"
#include "hooks/lookup.h"
#include "shim/symbols.h"

#include <string.h>

/* cuda.h gives the plain name to the second version. */
#undef cuGetProcAddress
typedef CUresult GetProcAddress(const char *name, void **function, int version, cuuint64_t flags);

typedef enum {
    LAUNCH,
    LAUNCH_PTSZ,
    LAUNCH_EX,
    LAUNCH_EX_PTSZ,
    GET_ADDRESS,
    GET_ADDRESS_V2,
    ENTRY_COUNT
} Entry;

static Binding bindings[ENTRY_COUNT];

/* A wrapper is handed out only once it is bound, and then for every caller. */
static void *real(Entry entry) {
    return symbols_bind(&bindings[entry], NULL);
}

static void count(CUfunction function, dim3 grid, dim3 block, CUstream stream, bool per_thread) {
    if (function && launch_is_wanted())
        launch_intercept(
            &(Launch){.handle = function,
                      .grid = grid,
                      .block = block,
                      .stream = !stream && per_thread ? CU_STREAM_PER_THREAD : stream});
}

#define PLAIN(hook, entry)                                                                         \
    static CUresult hook(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,   \
                         unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,    \
                         CUstream stream, void **arguments, void **extra) {                        \
        count(function, (dim3){grid_x, grid_y, grid_z}, (dim3){block_x, block_y, block_z}, stream, \
              (entry) == LAUNCH_PTSZ);                                                             \
        __typeof__(cuLaunchKernel) *launch = real(entry);                                          \
        return launch(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, \
                      arguments, extra);                                                           \
    }
PLAIN(hook_launch, LAUNCH)
PLAIN(hook_launch_ptsz, LAUNCH_PTSZ)

#define EXTENDED(hook, entry)                                                                      \
    static CUresult hook(const CUlaunchConfig *config, CUfunction function, void **arguments,      \
                         void **extra) {                                                           \
        if (config)                                                                                \
            count(function, (dim3){config->gridDimX, config->gridDimY, config->gridDimZ},          \
                  (dim3){config->blockDimX, config->blockDimY, config->blockDimZ},                 \
                  config->hStream, (entry) == LAUNCH_EX_PTSZ);                                     \
        __typeof__(cuLaunchKernelEx) *launch = real(entry);                                        \
        return launch(config, function, arguments, extra);                                         \
    }
EXTENDED(hook_launch_ex, LAUNCH_EX)
EXTENDED(hook_launch_ex_ptsz, LAUNCH_EX_PTSZ)

static void wrap_result(const char *name, void **function, const void *caller);

static CUresult hook_get_address(const char *name, void **function, int version, cuuint64_t flags) {
    GetProcAddress *get = real(GET_ADDRESS);
    CUresult result = get(name, function, version, flags);
    if (result == CUDA_SUCCESS)
        wrap_result(name, function, __builtin_return_address(0));
    return result;
}

static CUresult hook_get_address_v2(const char *name, void **function, int version,
                                    cuuint64_t flags, CUdriverProcAddressQueryResult *status) {
    __typeof__(cuGetProcAddress_v2) *get = real(GET_ADDRESS_V2);
    CUresult result = get(name, function, version, flags, status);
    if (result == CUDA_SUCCESS)
        wrap_result(name, function, __builtin_return_address(0));
    return result;
}

static const struct {
    const char *name;
    void *wrapper;
} entries[ENTRY_COUNT] = {
    [LAUNCH] = {"cuLaunchKernel", hook_launch},
    [LAUNCH_PTSZ] = {"cuLaunchKernel_ptsz", hook_launch_ptsz},
    [LAUNCH_EX] = {"cuLaunchKernelEx", hook_launch_ex},
    [LAUNCH_EX_PTSZ] = {"cuLaunchKernelEx_ptsz", hook_launch_ex_ptsz},
    [GET_ADDRESS] = {"cuGetProcAddress", hook_get_address},
    [GET_ADDRESS_V2] = {"cuGetProcAddress_v2", hook_get_address_v2},
};

static void *wrap(Entry entry, void *function) {
    return symbols_bind_to(&bindings[entry], function) ? entries[entry].wrapper : function;
}

/* Its launches were seen on their way in, and would be counted twice. */
static bool is_shared_runtime(const void *address) {
    LoadedObject object;
    uintptr_t launch = (uintptr_t)symbols_beside(address, "cudaLaunchKernel");
    return launch && symbols_object_at(address, &object) && launch >= object.begin &&
           launch < object.end;
}

/* The driver has weighed the version and the flags: its answer tells which function that is. */
static void wrap_result(const char *name, void **function, const void *caller) {
    for (Entry entry = 0; entry < ENTRY_COUNT && *function; entry++) {
        if (strncmp(entries[entry].name, name, strlen(name)) != 0 ||
            symbols_beside(*function, entries[entry].name) != *function)
            continue;
        if (!is_shared_runtime(caller))
            *function = wrap(entry, *function);
        return;
    }
}

void *driver_lookup_wrap(const char *name, void *function) {
    for (Entry entry = 0; entry < ENTRY_COUNT; entry++)
        if (!strcmp(entries[entry].name, name))
            return wrap(entry, function);
    return function;
}
