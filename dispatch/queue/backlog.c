#include "dispatch/queue/backlog.h"

enum {
    LAUNCHES_PER_SAMPLE = 32,
    /* A job that keeps the GPU busy still finds it idle for a moment after each synchronise. */
    MOST_IDLE_OF_16 = 5
};

_Thread_local BacklogSamples backlog_samples;

__attribute__((noinline)) static void sample(CUstream stream) {
    CUstreamCaptureMode earlier;
    backlog_samples.launches = 0;
    if (!driver_relax_capture(&earlier))
        return;
    bool is_idle = driver.cuStreamQuery(stream) == CUDA_SUCCESS;
    driver_restore_capture(earlier);
    backlog_samples.was_idle = (uint16_t)(backlog_samples.was_idle << 1 | is_idle);
    backlog_samples.waits_for_host = __builtin_popcount(backlog_samples.was_idle) > MOST_IDLE_OF_16;
}

bool backlog_exists(CUstream stream) {
    if (!backlog_stays_missing() && ++backlog_samples.launches >= LAUNCHES_PER_SAMPLE)
        sample(stream);
    return !backlog_samples.waits_for_host;
}
