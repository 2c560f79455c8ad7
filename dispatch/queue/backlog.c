#include "dispatch/queue/backlog.h"

enum {
    LAUNCHES_PER_SAMPLE = 32,
    /* A sample takes host time, so there are fewer while the GPU waits for the host. */
    LAUNCHES_PER_IDLE_SAMPLE = 128,
    /* A job that keeps the GPU busy still finds it idle for a moment after each synchronise. */
    MOST_IDLE_OF_16 = 5
};

static _Thread_local struct {
    uint8_t launches;  /* These have come since the last sample. */
    uint16_t was_idle; /* Each of the last 16 samples has a bit, and the latest is lowest. */
    bool waits_for_host;
} recent;

__attribute__((noinline)) static void sample(CUstream stream) {
    CUstreamCaptureMode earlier;
    recent.launches = 0;
    if (!driver_relax_capture(&earlier))
        return;
    bool is_idle = driver.cuStreamQuery(stream) == CUDA_SUCCESS;
    driver_restore_capture(earlier);
    recent.was_idle = (uint16_t)(recent.was_idle << 1 | is_idle);
    recent.waits_for_host = __builtin_popcount(recent.was_idle) > MOST_IDLE_OF_16;
}

bool backlog_exists(CUstream stream) {
    bool stays_idle = recent.waits_for_host && recent.was_idle & 1;
    if (++recent.launches >= (stays_idle ? LAUNCHES_PER_IDLE_SAMPLE : LAUNCHES_PER_SAMPLE))
        sample(stream);
    return !recent.waits_for_host;
}

bool backlog_is_missing(void) {
    return recent.waits_for_host;
}
