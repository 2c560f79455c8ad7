/* Each context has a queue. A job's thread copies a launch into it and returns, and the launcher
 * issues the launch to the driver a moment later.
 *
 * A queue holds one thread's calls at a time. So a call that blocks in the driver holds up only
 * calls that would have been held up without Shunt. */
#pragma once

#include "dispatch/cuda/context.h"
#include "dispatch/window/window.h"
#include "rules/policy.h"

enum {
    QUEUE_ALIGNMENT = 64, /* A tensor map among a kernel's parameters needs this. */
    QUEUE_MAX_PAYLOAD_BYTES = 40 << 10
};

typedef struct Queue Queue;

/* Issues an entry's work, or leaves it in the window. It runs under the policy that was in force
 * when the job made the call, and must never wait for a job's thread or for the loader's lock. */
typedef CUresult QueueIssue(const void *payload, Window *window);

/* Says who issues an entry, and when. */
typedef enum {
    QUEUE_BY_LAUNCHER,
    /* No core is spare, so the caller issues it, together with the next few. Launches that follow
     * each other find Shunt's code and the driver's in the CPU's caches. */
    QUEUE_IN_BATCHES,
    /* The caller issues it, because a profiler ties each kernel to the thread that launches it.
     * Only a launch that may join a chain has a reason to enter so. */
    QUEUE_AT_ONCE,
    QUEUE_OBSERVED /* The caller makes the call itself. The entry is only counted, later. */
} QueuePace;

QueuePace queue_pace(Policy policy);

/* Returns true if calls in this context may be queued now. */
bool queue_is_open(const CudaContext *context, Policy policy);

/* Returns false as long as no call has been proved, and in a forked child. */
bool queue_exists(void);

/* Returns the queue of the calling thread's current context, and starts it if need be. Returns NULL
 * if that fails. */
Queue *queue_of(CudaContext *current);

/* Returns room for an entry's payload, and waits for it if the queue is full. The caller fills it
 * and calls queue_commit. Returns NULL if another thread is using the queue. */
void *queue_reserve(Queue *queue, CUstream stream, size_t bytes, QueuePace pace);
void queue_commit(Queue *queue, QueueIssue *issue, Policy policy, QueuePace pace);

/* Frees the queues of contexts that have ended. `destroyed` is NULL for a primary context. */
void queue_drop_ended(CUcontext destroyed);

/* This is set if a queued call failed after the job was told that it had succeeded. Like a fault on
 * the device, it is then the answer to every barrier until the context ends. */
extern _Atomic CUresult queue_failure;
