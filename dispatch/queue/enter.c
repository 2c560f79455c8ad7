/* The job's side of a queue: it decides whether to queue, and puts entries in the ring. */
#include "dispatch/cuda/profiler.h"
#include "dispatch/queue/refusal.h"
#include "dispatch/queue/spare_core.h"
#include "dispatch/queue/state.h"
#include "dispatch/rollout/graphs.h"
#include "dispatch/window/events.h"
#include "rules/rules.h"
#include "rules/tensor/arithmetic.h"

enum {
    PREFETCHED_BYTES = 832, /* This covers the entry of a strided elementwise launch. */
    MOST_IN_BATCH = 64,
    BATCH_SHARE = 8
};

_Static_assert(QUEUE_MAX_PAYLOAD_BYTES < QUEUE_RING_BYTES / 4, "an entry and a gap fit in half");

_Thread_local Queue *queue_last_entered;

QueuePace queue_pace(Policy policy) {
    if (policy.mode == MODE_OBSERVE)
        return QUEUE_OBSERVED;
    if (profiler_is_active())
        return QUEUE_AT_ONCE;
    return spare_core_exists() ? QUEUE_BY_LAUNCHER : QUEUE_IN_BATCHES;
}

bool queue_is_open(const CudaContext *context, Policy policy) {
    if (!context || policy.mode == MODE_OFF ||
        rules_barred(context->device, policy, RULE_LAUNCH_QUEUE))
        return false;
    return !queue_is_refused() && !queue_is_bypassed && !graphs_open_captures && !queue_failure;
}

bool queue_uses_stream(const Queue *queue, CUstream stream) {
    for (int i = 0, count = queue->stream_count; i < count; i++)
        if (queue->streams[i] == stream)
            return true;
    return false;
}

static bool try_to_enter(Queue *queue) {
    return !atomic_exchange_explicit(&queue->is_entered, true, memory_order_acquire);
}

static void leave(Queue *queue) {
    atomic_store_explicit(&queue->is_entered, false, memory_order_release);
}

/* The queue changes hands, or forgets its streams, only when it is empty. Two contexts can share a
 * stream's order, as a green context and its parent do, so a change of queue is a barrier too. */
__attribute__((noinline)) static bool enter_after_barrier(Queue *queue, CUstream stream) {
    queue_wait_for_all(REACH_STREAM, stream);
    if (!try_to_enter(queue))
        return false;
    if (queue->issued < queue->awaited) {
        leave(queue);
        return false;
    }
    queue_last_entered = queue;
    queue->owner = &queue_last_entered;
    queue->stream_count = 0;
    return true;
}

static bool enter(Queue *queue, CUstream stream, QueuePace pace) {
    if (pace == QUEUE_OBSERVED) {
        queue_wait_for_all(REACH_STREAM, stream);
        return try_to_enter(queue);
    }
    bool entered = queue_last_entered == queue && try_to_enter(queue);
    if (entered && queue_is_own(queue) && queue_uses_stream(queue, stream))
        return true;
    if (entered && (!queue_is_own(queue) || queue->stream_count == QUEUE_MAX_STREAMS)) {
        leave(queue);
        entered = false;
    }
    if (!entered && !enter_after_barrier(queue, stream))
        return false;
    queue->streams[queue->stream_count] = stream;
    queue->stream_count++;
    return true;
}

/* A caller that waits for half the ring is woken once for hundreds of launches. */
static void wait_for_room(Queue *queue, uint64_t end) {
    queue->known_taken = queue->taken;
    if (end - queue->known_taken <= QUEUE_RING_BYTES)
        return;
    launcher_wake(queue);
    queue_wait(queue, &queue->taken, end - QUEUE_RING_BYTES / 2, queue_forever);
    queue->known_taken = queue->taken;
}

void *queue_reserve(Queue *queue, CUstream stream, size_t bytes, QueuePace pace) {
    if (bytes > QUEUE_MAX_PAYLOAD_BYTES || !enter(queue, stream, pace))
        return NULL;
    uint64_t head = queue->reserved_end;
    uint64_t entry_bytes = sizeof(QueueEntry) + (uint64_t)round_up((int64_t)bytes, QUEUE_ALIGNMENT);
    uint64_t to_ring_end = QUEUE_RING_BYTES - head % QUEUE_RING_BYTES;
    uint64_t gap = to_ring_end < entry_bytes ? to_ring_end : 0;
    queue->reserved_at = head + gap;
    queue->reserved_end = head + gap + entry_bytes;
    if (queue->reserved_end - queue->known_taken > QUEUE_RING_BYTES)
        wait_for_room(queue, queue->reserved_end);
    if (gap)
        *queue_entry_at(queue, head) = (QueueEntry){.bytes = (uint32_t)gap};
    return queue_entry_at(queue, queue->reserved_at) + 1;
}

/* The launcher would otherwise nap until the ring is full. */
static bool is_half_full(Queue *queue, uint64_t head) {
    return head - queue->known_taken > QUEUE_RING_BYTES / 2 &&
           head - (queue->known_taken = queue->taken) > QUEUE_RING_BYTES / 2;
}

/* The launcher's core has read these lines last. They come back while the job does other work. */
__attribute__((target("prfchw"))) static void prefetch_next_entry(const Queue *queue,
                                                                  uint64_t head) {
    for (uint64_t position = head; position < head + PREFETCHED_BYTES; position += QUEUE_ALIGNMENT)
        __builtin_prefetch(queue_entry_at(queue, position), 1);
}

/* Nobody waits for an observed entry, so this spares the fence that would make sure that a launcher
 * which is falling asleep sees it. */
static void publish_observed(Queue *queue, uint64_t head) {
    bool is_urgent = is_half_full(queue, head);
    atomic_store_explicit(&queue->head, head, memory_order_release);
    leave(queue);
    LauncherState state = queue->launcher;
    if (state == LAUNCHER_ASLEEP || (state == LAUNCHER_NAPPING && is_urgent))
        launcher_wake(queue);
}

/* The GPU may be idle while a batch gathers. So batches start small after a barrier, and delay the
 * GPU by at most a small share of the time since then. */
static bool ends_batch(Queue *queue, bool after_barrier) {
    if (after_barrier)
        queue->since_barrier = 0;
    queue->since_barrier += queue->since_barrier < MOST_IN_BATCH * BATCH_SHARE;
    if (++queue->since_batch < queue->since_barrier / BATCH_SHARE)
        return false;
    queue->since_batch = 0;
    return true;
}

/* The launcher writes its state and then reads `head`, so one of the two sees the other. It takes
 * longer to wake than a launch takes, and the GPU may be idle, so the caller then issues the entry.
 */
static void publish(Queue *queue, uint64_t head, bool is_urgent, bool caller_issues) {
    queue->head = head;
    atomic_store_explicit(&queue->awaited, head, memory_order_release);
    leave(queue);
    LauncherState state = queue->launcher;
    if (is_urgent ? state != LAUNCHER_AWAKE && !pthread_mutex_trylock(&queue->seat)
                  : caller_issues && !pthread_mutex_lock(&queue->seat)) {
        queue_take(queue, head);
        pthread_mutex_unlock(&queue->seat);
    }
    if (state == LAUNCHER_ASLEEP || (state == LAUNCHER_NAPPING && is_urgent))
        launcher_wake(queue);
}

void queue_commit(Queue *queue, QueueIssue *issue, Policy policy, QueuePace pace) {
    uint64_t head = queue->reserved_end;
    bool after_barrier = atomic_load_explicit(&queue->after_barrier, memory_order_relaxed);
    if (after_barrier)
        atomic_store_explicit(&queue->after_barrier, false, memory_order_relaxed);
    *queue_entry_at(queue, queue->reserved_at) =
        (QueueEntry){issue,         events_mark(),
                     policy,        (uint32_t)(head - queue->reserved_at),
                     after_barrier, pace == QUEUE_BY_LAUNCHER};
    if (pace == QUEUE_OBSERVED)
        publish_observed(queue, head);
    else
        publish(queue, head, pace == QUEUE_BY_LAUNCHER,
                pace == QUEUE_AT_ONCE ||
                    (pace == QUEUE_IN_BATCHES && ends_batch(queue, after_barrier)));
    prefetch_next_entry(queue, head);
}
