/* PyTorch's caching allocator calls c10::reportMemoryUsageToProfiler for every block that it hands
 * out or takes back, whether or not a profiler is on. Its other allocators for the GPU do not. */
#include "dispatch/rollout/steps.h"
#include "dispatch/window/blocks.h"
#include "shim/symbols.h"

#include <errno.h>

#define SYMBOL "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

/* This is c10::Device. */
typedef struct {
    int8_t type, index;
} TorchDevice;

enum {
    TORCH_DEVICE_CUDA = 1
};

typedef void Reporter(void *block, int64_t bytes, size_t allocated, size_t reserved,
                      TorchDevice device);

static Binding binding = {.name = SYMBOL};

static void report(void *block, int64_t bytes, size_t allocated, size_t reserved,
                   TorchDevice device) {
    int saved_errno = errno;
    bool is_on_gpu = device.type == TORCH_DEVICE_CUDA && device.index >= 0;
    if (is_on_gpu && bytes)
        blocks_note((Event){(uintptr_t)block, bytes, (uint8_t)device.index});
    if (is_on_gpu && bytes > 0)
        steps_note_allocation(bytes, (int64_t)allocated);
    Reporter *real = symbols_bind(&binding, __builtin_return_address(0));
    errno = saved_errno;
    if (real)
        real(block, bytes, allocated, reserved, device);
}

/* The symbol has no version, and such a reference binds to the first in libshunt.map. */
SHUNT_EXPORT_VERSION(report, SYMBOL "@libcudart.so.12");
