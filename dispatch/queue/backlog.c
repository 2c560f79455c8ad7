#include "dispatch/queue/backlog.h"

#include "shim/clock.h"

enum {
    LAUNCHES_PER_DOUBTFUL_SAMPLE = 32,
    /* A job that keeps the GPU busy still finds it idle for a moment after each synchronise. */
    MOST_IDLE_OF_16 = 5
};

/* Even an idle GPU takes a while to start and finish the kernel that was launched last. */
static const int64_t settling_ns = 30000;

_Thread_local BacklogSamples backlog_samples;

static bool runs_dry(CUstream stream) {
    int64_t until = clock_now_ns() + settling_ns;
    CUresult answer = driver.cuStreamQuery(stream);
    while (answer == CUDA_ERROR_NOT_READY && clock_now_ns() < until)
        answer = driver.cuStreamQuery(stream);
    return answer == CUDA_SUCCESS;
}

__attribute__((noinline)) static void sample(CUstream stream) {
    BacklogSamples *samples = &backlog_samples;
    CUstreamCaptureMode earlier;
    samples->launches = 0;
    if (!driver_relax_capture(&earlier))
        return;
    samples->was_idle = (uint16_t)(samples->was_idle << 1 | runs_dry(stream));
    driver_restore_capture(earlier);
    samples->waits_for_host = __builtin_popcount(samples->was_idle) > MOST_IDLE_OF_16;
    samples->is_steady = (samples->was_idle & 1) == samples->waits_for_host;
}

bool backlog_exists(CUstream stream) {
    BacklogSamples *samples = &backlog_samples;
    if (++samples->launches >=
        (samples->is_steady ? BACKLOG_LAUNCHES_PER_SAMPLE : LAUNCHES_PER_DOUBTFUL_SAMPLE))
        sample(stream);
    return !samples->waits_for_host;
}
