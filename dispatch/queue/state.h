/* The inside of a queue, for the files of this folder. Positions count the bytes that have ever
 * entered the ring:
 *
 *     issued <= taken <= head
 *            |        |
 *     in the window   in the ring */
#pragma once

#include "dispatch/queue/barrier.h"
#include "dispatch/queue/queue.h"

enum {
    /* This is some 400 launches. A larger ring would push the job's own data out of its cache. */
    QUEUE_RING_BYTES = 256 << 10,
    QUEUE_MAX_STREAMS = 8
};

typedef struct {
    _Alignas(QUEUE_ALIGNMENT) QueueIssue *issue; /* This is NULL in a gap at the ring's end. */
    uint64_t events_mark;
    Policy policy;
    uint32_t bytes; /* These include the payload, which follows. */
    bool after_barrier;
    bool is_urgent; /* The launcher stays awake for more entries like this one. */
} QueueEntry;

typedef enum {
    LAUNCHER_AWAKE,
    LAUNCHER_NAPPING, /* It will look at the queue within milliseconds. */
    LAUNCHER_ASLEEP
} LauncherState;

/* A queue is never freed. When its context ends, it waits for the next new one. Fields are grouped
 * by the thread that writes them, so that a launch moves few cache lines between cores. */
struct Queue {
    Queue *next;
    char *ring;
    CudaContext *_Atomic context; /* This is NULL while the queue is free. */
    _Atomic CUcontext handle;

    /* The thread that sets `is_entered` may write this group. */
    _Alignas(QUEUE_ALIGNMENT) atomic_bool is_entered;
    atomic_bool after_barrier;
    const void *_Atomic owner;
    uint64_t known_taken; /* This is an earlier value of `taken`. */
    uint64_t reserved_at, reserved_end;
    uint32_t since_barrier, since_batch; /* These count entries that are issued in batches. */
    _Atomic uint64_t awaited; /* Barriers wait for this position. Later entries are observed. */
    atomic_int stream_count;
    _Atomic CUstream streams[QUEUE_MAX_STREAMS]; /* Every entry that is not issued is on these. */

    _Alignas(QUEUE_ALIGNMENT) _Atomic uint64_t head;
    _Atomic uint64_t wanted; /* A barrier wants the window flushed once this position is taken. */

    /* The thread that holds `seat` may write this group. */
    _Alignas(QUEUE_ALIGNMENT) _Atomic uint64_t taken, issued;
    Window *window;
    Policy policy; /* This is the last entry's. */
    bool is_urgent;
    pthread_mutex_t seat;

    /* These change seldom. `lock` is held only to fall asleep and to wake a sleeper. */
    _Alignas(QUEUE_ALIGNMENT) _Atomic LauncherState launcher;
    _Atomic uint64_t wake_at; /* A thread sleeps until this position is taken or issued. */
    atomic_bool is_backed_up;
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_progress;
};

extern Queue *_Atomic queue_list;

/* This is the queue that the thread entered last. Its address stands for the thread. */
extern _Thread_local Queue *queue_last_entered;

static inline bool queue_is_own(const Queue *queue) {
    return atomic_load_explicit(&queue->owner, memory_order_relaxed) == &queue_last_entered;
}

static inline QueueEntry *queue_entry_at(const Queue *queue, uint64_t position) {
    return (QueueEntry *)(queue->ring + position % QUEUE_RING_BYTES);
}

bool queue_uses_stream(const Queue *queue, CUstream stream);

/* The caller of these two holds the seat, and the queue's context is current. The first issues the
 * entries before `head`. The second issues every entry, and empties the window. */
void queue_take(Queue *queue, uint64_t head);
void queue_flush(Queue *queue);

void *launcher_run(void *argument);
void launcher_wake(Queue *queue);

static const int64_t queue_forever = -1;

/* Waits until `taken` or `issued` has reached `target`. Returns false if patience runs out. */
bool queue_wait(Queue *queue, const _Atomic uint64_t *position, uint64_t target,
                int64_t patience_ns);
bool queue_wait_until_issued(Queue *queue, uint64_t target, int64_t patience_ns);

/* Does what queue_barrier does, but does not end an observed window. */
void queue_wait_for_all(Reach reach, CUstream stream);
