/* PyTorch asks the runtime for the current device some ten times for each launch, which takes its
 * thread about as long as all of Shunt's other hooks do. The answer follows from the current
 * context, and the driver names that in a fraction of the time. */
#include "dispatch/cuda/profiler.h"
#include "dispatch/policy.h"
#include "dispatch/queue/proofs.h"
#include "dispatch/queue/queue.h"
#include "hooks/cuda/coverage.h"
#include "shim/symbols.h"

#include <driver_types.h>
#include <errno.h>
#include <string.h>

typedef cudaError_t GetDevice(int *device);

/* This is the runtime's last answer. In a later epoch the handle may be another context's. */
static _Thread_local struct {
    CUcontext context;
    Policy policy;
    uint32_t epoch;
    int device;
} known;

static inline bool is_known(void) {
    Policy policy = policy_in_force();
    CUcontext current;
    return known.context && !memcmp(&policy, &known.policy, sizeof policy) &&
           known.epoch == proofs_epoch && !profiler_is_active() &&
           !driver.cuCtxGetCurrent(&current) && current == known.context;
}

/* This is a part of the queue, so it starts with the first queued launch and stops with the rule.
 */
static void learn(GetDevice *real, int device) {
    Policy policy = policy_in_force();
    uint32_t epoch = proofs_epoch;
    if (policy.mode >= MODE_OFF || !queue_exists() || profiler_is_active())
        return;
    int saved_errno = errno;
    coverage_check_runtime(real);
    CUcontext current;
    if (queue_is_open(cuda_context_recent(), policy) && !driver.cuCtxGetCurrent(&current))
        known = (__typeof__(known)){current, policy, epoch, device};
    errno = saved_errno;
}

__attribute__((noinline)) static cudaError_t ask(Binding *binding, const void *caller,
                                                 int *device) {
    GetDevice *real = symbols_bind(binding, caller);
    cudaError_t status = real ? real(device) : cudaErrorSharedObjectSymbolNotFound;
    known.context = NULL;
    if (status == cudaSuccess)
        learn(real, *device);
    return status;
}

#define HOOK(major)                                                                                \
    static cudaError_t get_device_##major(int *device) {                                           \
        static Binding binding = {"cudaGetDevice", "libcudart.so." #major};                        \
        if (!device || !is_known())                                                                \
            return ask(&binding, __builtin_return_address(0), device);                             \
        *device = known.device;                                                                    \
        return cudaSuccess;                                                                        \
    }                                                                                              \
    SHUNT_EXPORT_VERSION(get_device_##major, "cudaGetDevice@libcudart.so." #major);

HOOK(12)
HOOK(13)
