/* A driver call that went around the queue would give a silently wrong result. So if Shunt cannot
 * show that it sees every call, it queues nothing more in this process, and the record says why. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

typedef enum {
    REFUSAL_NONE,
    REFUSAL_UNTOLD, /* The reason has not reached the record yet. */
    REFUSAL_TOLD
} RefusalState;

extern _Atomic RefusalState queue_refusal;

/* Keeps the first reason, and is a barrier. It prints nothing, so it may be called in a process
 * that never makes a vendor call. */
void queue_refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Stops queueing at exit, for which no reason is needed. */
void queue_close(void);

void queue_tell_refusal(void);

static inline bool queue_is_refused(void) {
    RefusalState state = atomic_load_explicit(&queue_refusal, memory_order_acquire);
    if (state == REFUSAL_UNTOLD)
        queue_tell_refusal();
    return state != REFUSAL_NONE;
}
