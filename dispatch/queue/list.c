/* Starts queues, and ends them with their context, at a fork and at exit. */
#include "dispatch/queue/refusal.h"
#include "dispatch/queue/spare_core.h"
#include "dispatch/queue/state.h"
#include "shim/clock.h"
#include "shim/thread.h"

#include <stdlib.h>

/* A launcher can be blocked for good, behind a collective whose other rank has died. */
static const int64_t exit_patience_ns = 5 * NS_PER_SECOND;

Queue *_Atomic queue_list;
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;

/* A child has no launchers, and cannot use its parent's contexts. */
static void forget_queues(void) {
    queue_list = NULL;
}

/* This was registered after the driver started, so it runs before the driver ends. */
static void empty_queues(void) {
    queue_close();
    for (Queue *queue = queue_list; queue; queue = queue->next)
        queue_wait_until_issued(queue, queue->head, exit_patience_ns);
}

static Queue *create(CudaContext *context, CUcontext handle, Window *window) {
    if (!queue_list && (pthread_atfork(NULL, NULL, forget_queues) || atexit(empty_queues)))
        return NULL;
    Queue *queue = aligned_alloc(QUEUE_ALIGNMENT, sizeof *queue + QUEUE_RING_BYTES);
    if (!queue)
        return NULL;
    *queue = (Queue){queue_list,
                     (char *)(queue + 1),
                     context,
                     handle,
                     .window = window,
                     .seat = PTHREAD_MUTEX_INITIALIZER,
                     .wake_at = UINT64_MAX,
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&queue->has_work, &monotonic);
    pthread_cond_init(&queue->has_progress, &monotonic);
    spare_core_count();
    if (thread_start(launcher_run, queue)) {
        free(queue);
        return NULL;
    }
    queue_list = queue;
    return queue;
}

static Queue *adopt(Queue *queue, CudaContext *context, CUcontext handle, Window *window) {
    pthread_mutex_lock(&queue->seat);
    window_destroy(queue->window);
    queue->window = window;
    queue->handle = handle;
    queue->context = context;
    pthread_mutex_unlock(&queue->seat);
    return queue;
}

static Queue *find(const CudaContext *context) {
    Queue *queue = queue_list;
    while (queue && queue->context != context)
        queue = queue->next;
    return queue;
}

static Queue *start(CudaContext *context) {
    CUcontext handle;
    Window *window = driver.cuCtxGetCurrent(&handle) ? NULL : window_create(context);
    Queue *unused = find(NULL);
    Queue *queue = !window  ? NULL
                   : unused ? adopt(unused, context, handle, window)
                            : create(context, handle, window);
    if (queue)
        return queue;
    if (window)
        window_destroy(window);
    queue_refuse("the launcher's thread could not be started");
    return NULL;
}

bool queue_exists(void) {
    return queue_list;
}

Queue *queue_of(CudaContext *current) {
    Queue *queue = find(current);
    if (queue)
        return queue;
    pthread_mutex_lock(&list_lock);
    queue = find(current);
    if (!queue)
        queue = start(current);
    pthread_mutex_unlock(&list_lock);
    return queue;
}

void queue_drop_ended(CUcontext destroyed) {
    for (Queue *queue = queue_list; queue; queue = queue->next) {
        CudaContext *context = queue->context;
        if (!context || !cuda_context_has_ended(queue->handle, context->id, destroyed))
            continue;
        queue_wait_until_issued(queue, queue->head, queue_forever);
        atomic_compare_exchange_strong(&queue->context, &context, NULL);
        queue_failure = CUDA_SUCCESS;
    }
}
