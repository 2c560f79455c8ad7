#include "dispatch/cuda/step_timer.h"

#include "dispatch/ab.h"
#include "dispatch/cuda/context.h"
#include "dispatch/steps.h"

/* The host is never this many steps ahead: the launch queue is shorter. */
enum {
    MARKS = 1024
};

/* An event at the start of each step from `oldest` to before `next`, in the one context timed. */
static struct {
    pthread_mutex_t lock;
    const CudaContext *context;
    int64_t oldest, next;
    CUevent events[MARKS];
} marks = {PTHREAD_MUTEX_INITIALIZER};

static void read_finished_steps(void) {
    for (; marks.oldest + 1 < marks.next; marks.oldest++) {
        float milliseconds;
        CUresult result =
            driver.cuEventElapsedTime(&milliseconds, marks.events[marks.oldest % MARKS],
                                      marks.events[(marks.oldest + 1) % MARKS]);
        if (result == CUDA_ERROR_NOT_READY)
            return;
        if (result == CUDA_SUCCESS)
            ab_set_time(marks.oldest, (int64_t)((double)milliseconds * 1e6));
    }
}

static void mark(int64_t step, CUstream stream) {
    read_finished_steps();
    if (step != marks.next || step - marks.oldest >= MARKS)
        marks.oldest = marks.next = step;
    CUevent *event = &marks.events[step % MARKS];
    if ((*event || driver.cuEventCreate(event, CU_EVENT_DEFAULT) == CUDA_SUCCESS) &&
        driver.cuEventRecord(*event, stream) == CUDA_SUCCESS)
        marks.next++;
}

void cuda_end_step(CUstream stream) {
    const CudaContext *context = cuda_context_current();
    int64_t step = context && !driver_is_capturing(stream) ? steps_end() : 0;
    /* In relaxed mode this thread's calls cannot break another thread's global capture. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (!step || !ab_wants_time(step) || driver.cuThreadExchangeStreamCaptureMode(&mode))
        return;
    pthread_mutex_lock(&marks.lock);
    if (!marks.context)
        marks.context = context;
    if (marks.context == context)
        mark(step, stream);
    pthread_mutex_unlock(&marks.lock);
    driver.cuThreadExchangeStreamCaptureMode(&mode);
}
