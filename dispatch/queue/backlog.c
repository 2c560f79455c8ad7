#include "dispatch/queue/backlog.h"

enum {
    LAUNCHES_PER_SAMPLE = 32,
    /* A job that keeps the GPU busy still finds it idle for a moment after each synchronise. */
    MOST_IDLE_OF_16 = 5
};

static _Thread_local struct {
    uint8_t launches;
    uint16_t was_idle; /* Each sample has a bit. */
    bool waits_for_host;
} recent;

__attribute__((noinline)) static void sample(CUstream stream) {
    CUstreamCaptureMode earlier;
    if (!driver_relax_capture(&earlier))
        return;
    bool is_idle = driver.cuStreamQuery(stream) == CUDA_SUCCESS;
    driver_restore_capture(earlier);
    recent.was_idle = (uint16_t)(recent.was_idle << 1 | is_idle);
    recent.waits_for_host = __builtin_popcount(recent.was_idle) > MOST_IDLE_OF_16;
}

bool backlog_exists(CUstream stream) {
    if (++recent.launches % LAUNCHES_PER_SAMPLE == 0)
        sample(stream);
    return !recent.waits_for_host;
}
