/* Takes entries from the ring, on whichever thread holds the seat. */
#include "dispatch/ledger.h"
#include "dispatch/notes.h"
#include "dispatch/policy.h"
#include "dispatch/queue/proofs.h"
#include "dispatch/queue/state.h"
#include "dispatch/window/events.h"

#include <errno.h>
#include <string.h>

_Atomic CUresult queue_failure;

/* After a fault on the device, such as a failed assert, the driver itself gives the error to every
 * call. The job's next launch then goes to the driver, and fails as it does without Shunt. */
static void note_failure(CUresult failure) {
    proofs_forget_all();
    if (driver.cuStreamQuery(CU_STREAM_LEGACY) == failure)
        return;
    queue_failure = failure;
    notes_add("a queued call failed with CUDA error %d after the job had gone on, so the job gets "
              "that error from now on. Set SHUNT_DISABLE=launch.queue, and report this",
              failure);
}

static void publish(Queue *queue, uint64_t taken) {
    if (!window_holds(queue->window))
        queue->issued = taken;
    queue->taken = taken;
    /* A sleeper writes `wake_at` and then reads the position, so one of the two sees the other. */
    if (taken < queue->wake_at)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->wake_at = UINT64_MAX;
    pthread_cond_broadcast(&queue->has_progress);
    pthread_mutex_unlock(&queue->lock);
}

static void flush_window(Queue *queue) {
    CUresult result = window_holds(queue->window) ? window_flush(queue->window) : CUDA_SUCCESS;
    if (result)
        note_failure(result);
}

/* What follows a lost call would compute with wrong data, and could send it to other ranks. */
static void issue(Queue *queue, const QueueEntry *entry) {
    window_advance(queue->window, entry->events_mark);
    if (entry->after_barrier || memcmp(&entry->policy, &queue->policy, sizeof(Policy)) != 0) {
        flush_window(queue);
        policy_pin(queue->policy = entry->policy);
    }
    queue->is_urgent = entry->is_urgent;
    ledger_count_queued(entry->policy.mode == MODE_OBSERVE);
    CUresult result = queue_failure ? CUDA_SUCCESS : entry->issue(entry + 1, queue->window);
    if (result)
        note_failure(result);
}

static void take(Queue *queue, uint64_t head) {
    for (uint64_t taken = queue->taken; taken < head;) {
        const QueueEntry *entry = queue_entry_at(queue, taken);
        if (entry->issue)
            issue(queue, entry);
        taken += entry->bytes;
        /* If no later entry has come, queue_flush serves the barrier, and knows of more frees. */
        uint64_t wanted = queue->wanted;
        if (taken < head && taken >= wanted && queue->issued < wanted)
            flush_window(queue);
        publish(queue, taken);
    }
}

static int begin_issuing(const Queue *queue) {
    queue_is_bypassed = true;
    policy_pin(queue->policy);
    return errno;
}

static void end_issuing(int saved_errno) {
    policy_unpin();
    queue_is_bypassed = false;
    errno = saved_errno;
}

void queue_take(Queue *queue, uint64_t head) {
    int saved_errno = begin_issuing(queue);
    take(queue, head);
    end_issuing(saved_errno);
}

/* The mark is read first, so every launch that came before one of its frees is taken. */
void queue_flush(Queue *queue) {
    uint64_t mark = events_mark();
    uint64_t head = queue->head;
    int saved_errno = begin_issuing(queue);
    take(queue, head);
    window_advance(queue->window, mark);
    flush_window(queue);
    publish(queue, head);
    end_issuing(saved_errno);
}
