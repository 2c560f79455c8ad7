/* The launcher is a queue's own thread. While launches keep coming it spins, because waking it
 * would cost the job's thread as much as a launch does. Then it naps, and then it sleeps. */
#include "dispatch/cuda/profiler.h"
#include "dispatch/queue/spare_core.h"
#include "dispatch/queue/state.h"
#include "shim/clock.h"

static const int64_t spin_ns = 500000;
static const int64_t nap_ns = 3000000;

typedef struct {
    Queue *queue;
    const CudaContext *context; /* This one is current on the thread. */
    uint64_t head;              /* This is the latest that the launcher has seen. */
    uint64_t taken;             /* So much had been taken when the launcher last looked. */
    int64_t head_seen_ns;
    int64_t flush_at_ns; /* This is 0 if the window is empty. */
    bool is_urgent;
} Launcher;

static bool is_wanted(const void *context) {
    const Queue *queue = context;
    return queue->wanted > queue->issued;
}

static bool has_work(const void *context) {
    const Launcher *launcher = context;
    return launcher->queue->head != launcher->head || is_wanted(launcher->queue);
}

static void work(Launcher *launcher) {
    Queue *queue = launcher->queue;
    uint64_t head = queue->head;
    if (launcher->context != queue->context && (launcher->context = queue->context))
        driver.cuCtxSetCurrent(queue->handle);
    if (head != launcher->head) {
        queue_take(queue, launcher->head = head);
        launcher->head_seen_ns = clock_now_ns();
    }
    int64_t quiet_ns = clock_now_ns() - launcher->head_seen_ns;
    int64_t patience_ns = window_patience_ns(queue->window, quiet_ns);
    if (window_holds(queue->window) && (is_wanted(queue) || quiet_ns >= patience_ns))
        queue_flush(queue);
    launcher->flush_at_ns = window_holds(queue->window) ? launcher->head_seen_ns + patience_ns : 0;
    launcher->is_urgent = queue->is_urgent;
    if (queue->is_backed_up && queue->head == head)
        queue->is_backed_up = false;
}

/* A caller that issues its own batches would only wait for the seat, and find its caches cold. */
static bool leaves_to_caller(Launcher *launcher) {
    Queue *queue = launcher->queue;
    uint64_t earlier = launcher->taken;
    spare_core_review();
    launcher->taken = queue->taken;
    return launcher->taken != earlier && !spare_core_exists() && !is_wanted(queue);
}

/* Returns true if the time ran out. */
static bool wait_until(Queue *queue, LauncherState state, int64_t until_ns,
                       bool (*is_due)(const void *context), const void *context) {
    struct timespec deadline = clock_timespec(until_ns);
    pthread_mutex_lock(&queue->lock);
    queue->launcher = state;
    int timed_out = 0;
    for (bool has_reason = is_due(context);
         !has_reason && !timed_out && queue->launcher != LAUNCHER_AWAKE;)
        timed_out = until_ns == INT64_MAX
                        ? pthread_cond_wait(&queue->has_work, &queue->lock)
                        : pthread_cond_timedwait(&queue->has_work, &queue->lock, &deadline);
    bool was_woken = queue->launcher == LAUNCHER_AWAKE;
    queue->launcher = LAUNCHER_AWAKE;
    pthread_mutex_unlock(&queue->lock);
    return timed_out && !was_woken;
}

static void rest(Launcher *launcher) {
    Queue *queue = launcher->queue;
    int64_t now = clock_now_ns();
    int64_t until = spare_core_review();
    bool naps = launcher->flush_at_ns || now - launcher->head_seen_ns < nap_ns;
    if (naps)
        until = launcher->flush_at_ns && launcher->is_urgent ? launcher->flush_at_ns : now + nap_ns;
    /* Under a profiler every barrier waits for the launcher, and waking it would show in the trace.
     */
    if (naps && profiler_ties_operators() && spare_core_exists()) {
        spare_core_spin(is_wanted, queue, until - now);
        return;
    }
    launcher->taken = queue->taken;
    bool timed_out =
        wait_until(queue, naps ? LAUNCHER_NAPPING : LAUNCHER_ASLEEP, until, has_work, launcher);
    while (timed_out && leaves_to_caller(launcher))
        timed_out = wait_until(queue, LAUNCHER_NAPPING, clock_now_ns() + nap_ns, is_wanted, queue);
}

void launcher_wake(Queue *queue) {
    pthread_mutex_lock(&queue->lock);
    queue->launcher = LAUNCHER_AWAKE;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->has_work);
}

void *launcher_run(void *argument) {
    Launcher launcher = {argument};
    Queue *queue = launcher.queue;
    CUstreamCaptureMode mode;
    pthread_setname_np(pthread_self(), "shunt-launcher");
    driver_relax_capture(&mode);
    for (;;) {
        pthread_mutex_lock(&queue->seat);
        do
            work(&launcher);
        while (launcher.is_urgent && spare_core_spin(has_work, &launcher, spin_ns));
        pthread_mutex_unlock(&queue->seat);
        rest(&launcher);
    }
}
