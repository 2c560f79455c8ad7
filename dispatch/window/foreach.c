#include "dispatch/window/foreach.h"

#include "dispatch/window/foreach_issue.h"
#include "dispatch/window/foreach_overlap.h"
#include "rules/tensor/arithmetic.h"
#include "shim/clock.h"

#include <stdlib.h>

enum {
    /* Each try at a range goes through all held tensors, so after so many the rest is forwarded. */
    MAX_TRIES = 32
};

static const int64_t idle_limit_ns = 5000000;
static const int64_t busy_limit_ns = 200000000;
static const int64_t poll_ns = 500000;

struct HeldLists {
    CudaQueue queue;
    int count;
    size_t bytes;
    int64_t began_ns; /* The first of the launches was held at this time. */
    int64_t traffic;  /* They would move this many bytes on their own. */
    unsigned flushes;
    Held *launch[FOREACH_MAX_LAUNCHES];
    int first_piece[FOREACH_MAX_LAUNCHES + 1];
    ForeachStore store;
    Batches batches;
    _Alignas(HELD_ALIGNMENT) char copies[FOREACH_MAX_LAUNCH_BYTES];
};

HeldLists *foreach_create(void) {
    HeldLists *lists = aligned_alloc(HELD_ALIGNMENT, sizeof *lists);
    if (lists) {
        memset(lists, 0, offsetof(HeldLists, launch));
        memset(&lists->store, 0, offsetof(ForeachStore, piece));
    }
    return lists;
}

void foreach_destroy(HeldLists *lists) {
    if (lists)
        foreach_store_clear(&lists->store);
    free(lists);
}

bool foreach_holds(const HeldLists *lists) {
    return lists->count > 0;
}

/* Says how long the launches may wait for an idle GPU, counted from the job's last call. Fusing an
 * optimiser saves about two thirds of its traffic. A longer wait than that saves would only move
 * the work behind the host, which stock runs beside it. SHUNT_MIN_BYTES=0 weighs no cost. */
static int64_t idle_patience_ns(const HeldLists *lists, int64_t quiet_ns) {
    const Device *device = lists->queue.context->device;
    if (!device->min_bytes)
        return idle_limit_ns;
    int64_t saved_ns = lists->traffic / device->copy_bytes_per_us * 1000 * 2 / 3;
    return MIN(lists->began_ns + saved_ns - (clock_now_ns() - quiet_ns), idle_limit_ns);
}

/* Between two ops an optimiser runs Python for each tensor, which is slow for tensor subclasses
 * such as FSDP's. While earlier work keeps the stream busy, the held launches could not start
 * anyway. */
int64_t foreach_patience_ns(const HeldLists *lists, int64_t quiet_ns) {
    int64_t patience_ns = idle_patience_ns(lists, quiet_ns);
    bool waits_on = quiet_ns >= patience_ns && quiet_ns < busy_limit_ns &&
                    driver.cuStreamQuery(lists->queue.stream) == CUDA_ERROR_NOT_READY;
    return waits_on ? quiet_ns + poll_ns : patience_ns;
}

static int64_t traffic_of(const ForeachStep *step) {
    int64_t elements = 0;
    for (int i = 0; i < step->count; i++)
        elements += step->piece[i].end - step->piece[i].first;
    return elements * dtype_bytes[step->piece->formula.compute] *
           (step->operands - __builtin_popcount(step->broadcast));
}

const char *foreach_hold(HeldLists *lists, const CudaQueue *queue, const BlockCursor *cursor,
                         const ForeachStep *step, size_t bytes, Held **room) {
    if (lists->count == FOREACH_MAX_LAUNCHES || lists->bytes + bytes > FOREACH_MAX_LAUNCH_BYTES)
        return "a full window";
    if (lists->count && queue->stream != lists->queue.stream)
        return "a launch on another stream";
    lists->first_piece[lists->count] = lists->store.piece_count;
    Decline decline = foreach_store_add(&lists->store, cursor, step, lists->count);
    if (decline) {
        if (!lists->count)
            foreach_store_clear(&lists->store);
        return decline == DECLINE_OPERANDS
                   ? "an operand in memory that is not from PyTorch's caching allocator"
               : decline == DECLINE_OVERLAP
                   ? "a foreach op that names a tensor twice, and writes it"
                   : "more steps or tensors than a chain over lists can have";
    }
    if (!lists->count)
        lists->began_ns = clock_now_ns();
    lists->traffic += traffic_of(step);
    lists->queue = *queue;
    *room = lists->launch[lists->count++] = (Held *)(lists->copies + lists->bytes);
    lists->bytes += (size_t)round_up((int64_t)bytes, HELD_ALIGNMENT);
    return NULL;
}

/* Makes batches of as many launches from `first` on as it can, and returns the launch after them.
 * A shorter range stores more temporaries, which can clash in turn, so it is tried anew. */
static int batch_from(HeldLists *lists, int first, int *tries) {
    for (int end = lists->count; end > first && ++*tries <= MAX_TRIES;) {
        LaunchRange range = {first, end, lists->first_piece[first], lists->first_piece[end]};
        int cut = foreach_batches_make(&lists->store, &range, lists->queue.context->device,
                                       &lists->batches);
        if (cut == end)
            return end;
        end = cut;
    }
    return first;
}

static CUresult issue_all(HeldLists *lists, const BlockCursor *cursor) {
    lists->first_piece[lists->count] = lists->store.piece_count;
    foreach_sort(&lists->store, cursor);
    CUresult result = CUDA_SUCCESS;
    int tries = 0;
    for (int first = 0, end; first < lists->count && !result; first = MAX(end, first + 1)) {
        end = batch_from(lists, first, &tries);
        result = end == first ? foreach_issue_alone(lists->launch + first, 1)
                              : foreach_issue(&lists->queue, &lists->batches, lists->launch + first,
                                              end - first, lists->flushes);
    }
    return result;
}

CUresult foreach_flush(HeldLists *lists, const BlockCursor *cursor) {
    CUresult result = lists->count > 1 ? issue_all(lists, cursor)
                                       : foreach_issue_alone(lists->launch, lists->count);
    foreach_store_clear(&lists->store);
    lists->count = 0;
    lists->bytes = 0;
    lists->traffic = 0;
    lists->flushes++;
    return result;
}
