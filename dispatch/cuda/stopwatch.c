#include "dispatch/cuda/stopwatch.h"

#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/profiler.h"
#include "dispatch/rollout/graphs.h"
#include "dispatch/rollout/steps.h"
#include "shim/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MOST_LAPS = 1 << 15,
    HELD_STREAMS = 4,
    HOLD_NS = 250000,
    LAUNCH_ROOM_NS =
        60000, /* A lap begins only if its stream is sure to be held for this much longer. */
    HOLD_SLACK_NS = 500,    /* A hold runs this much longer than it waits. */
    EMPTY_KERNEL_NS = 1000, /* A profiler gives a kernel that does nothing this long. */
    MOST_STRIDE = 1024,
    CALL_NS = 10000 /* A call of the driver that takes longer has waited for the device. */
};

/* This is what a thread has done on the host since the latest lap of any thread. */
typedef struct {
    int64_t since_ns, blocked_ns;
    int64_t work_ns, work_before_wait_ns;
    bool has_waited;
} Interval;

typedef struct {
    CUevent began, ended;
    CUstream stream;
    const char *name; /* This is NULL for a hold. */
    int64_t began_on_host_ns, held_until_ns, host_ns;
    int64_t idle_ns; /* The device may have waited this long for the launch. */
    Interval interval;
    atomic_bool is_complete, is_replaced;
    _Atomic float replacement_ns, replacement_share;
} Slot;

typedef struct {
    CUstream stream;
    uint32_t round;
    LapId hold;
    int64_t until_ns;
} Held;

static Slot *slots; /* They keep their events from step to step. Slot 0 is not used. */
static CudaContext *timed;
static atomic_bool was_given_up;
static _Atomic int64_t last_lap_ended_ns; /* This is on the host. */
static _Atomic uint32_t round_number, launches, used;
static _Atomic uint32_t stride =
    1; /* Of a step that has too many launches, one in so many is timed. */

static struct {
    bool is_started, is_uncollected;
    int64_t bytes;
    Interval closing;
} last;

static void give_up(void) {
    was_given_up = true;
    profile_is_timing = false;
}

static LapId open_slot(CUstream stream, const char *name) {
    LapId lap = ++used;
    if (lap >= MOST_LAPS) { /* The step may never end, as when training gives way to evaluation. */
        give_up();
        return 0;
    }
    Slot *slot = &slots[lap];
    slot->stream = stream;
    slot->name = name;
    slot->idle_ns = 0;
    slot->is_replaced = false;
    bool has_events = (slot->began || !driver.cuEventCreate(&slot->began, CU_EVENT_DEFAULT)) &&
                      (slot->ended || !driver.cuEventCreate(&slot->ended, CU_EVENT_DEFAULT));
    return has_events && !driver.cuEventRecord(slot->began, stream) ? lap : 0;
}

static bool close_slot(LapId lap) {
    return !driver.cuEventRecord(slots[lap].ended, slots[lap].stream);
}

static bool is_pending(CUevent event) {
    CUstreamCaptureMode mode;
    if (!driver_relax_capture(&mode))
        return false;
    CUresult result = driver.cuEventQuery(event);
    driver_restore_capture(mode);
    return result == CUDA_ERROR_NOT_READY;
}

static Held *held_state(CUstream stream) {
    static _Thread_local Held streams[HELD_STREAMS];
    static _Thread_local unsigned replaced;
    for (Held *held = streams; held < streams + HELD_STREAMS; held++)
        if (held->round == round_number && held->stream == stream)
            return held;
    Held *held = &streams[replaced++ % HELD_STREAMS];
    *held = (Held){stream, round_number};
    return held;
}

/* A hold that has not begun still has all its time to come. So a GPU that is far behind gets few.
 */
static int64_t hold_stream(CUstream stream) {
    Held *held = held_state(stream);
    int64_t now_ns = clock_now_ns();
    if (now_ns + LAUNCH_ROOM_NS < held->until_ns)
        return held->until_ns;
    if (!held->hold || !is_pending(slots[held->hold].began)) {
        held->hold = open_slot(stream, NULL);
        if (!held->hold || !cuda_hold(&(CudaQueue){timed, stream}, HOLD_NS) ||
            !close_slot(held->hold))
            return 0;
        slots[held->hold].is_complete = true;
    }
    return held->until_ns = now_ns + HOLD_NS;
}

static bool is_sampled(void) {
    return (uint32_t)(launches++ * 0x9e3779b1U) <= UINT32_MAX / stride;
}

static Interval *interval_until(int64_t now_ns) {
    static _Thread_local Interval interval;
    int64_t since_ns = last_lap_ended_ns;
    if (interval.since_ns != since_ns)
        interval = (Interval){since_ns};
    interval.work_ns = MAX(now_ns - since_ns - interval.blocked_ns, 0);
    return &interval;
}

static bool has_ended_every_lap(void) {
    LapId lap = used;
    return lap && lap < MOST_LAPS && slots[lap].is_complete && !is_pending(slots[lap].ended);
}

void stopwatch_note_call(int64_t began_ns, bool is_wait) {
    int saved_errno = errno;
    bool has_waited = is_wait && profile_is_timing && has_ended_every_lap();
    Interval *interval = interval_until(began_ns);
    interval->blocked_ns += MAX(clock_now_ns() - MAX(began_ns, interval->since_ns) - CALL_NS, 0);
    if (has_waited && !interval->has_waited) {
        interval->has_waited = true;
        interval->work_before_wait_ns = interval->work_ns;
        profile_count_wait();
    }
    errno = saved_errno;
}

LapId stopwatch_begin_lap(CUstream stream, const char *name) {
    int saved_errno = errno;
    Interval interval = *interval_until(clock_now_ns());
    LapId lap = 0;
    int64_t held_until_ns;
    if (profiler_is_active())
        give_up();
    if (profile_is_timing && !graphs_open_captures && cuda_context_current() == timed &&
        is_sampled() && !driver_is_capturing(stream) && (held_until_ns = hold_stream(stream)) &&
        (lap = open_slot(stream, name))) {
        slots[lap].held_until_ns = held_until_ns;
        slots[lap].interval = interval;
        slots[lap].began_on_host_ns = clock_now_ns();
    }
    errno = saved_errno;
    return lap;
}

void stopwatch_end_lap(LapId lap) {
    int saved_errno = errno;
    Slot *slot = &slots[lap];
    slot->host_ns = clock_now_ns() - slot->began_on_host_ns;
    bool is_closed = close_slot(lap);
    int64_t late_ns = clock_now_ns() - slot->held_until_ns;
    if (late_ns > 0 && !is_pending(slot->began))
        slot->idle_ns = MIN(late_ns, clock_now_ns() - slot->began_on_host_ns);
    slot->is_complete = is_closed;
    last_lap_ended_ns = clock_now_ns();
    errno = saved_errno;
}

void stopwatch_replace(LapId lap, Replacement replacement) {
    slots[lap].replacement_ns = replacement.ns;
    slots[lap].replacement_share = replacement.share;
    slots[lap].is_replaced = true;
}

void stopwatch_start(CudaContext *context) {
    if (profiler_is_active() || (!slots && !(slots = calloc(MOST_LAPS, sizeof *slots))))
        return;
    timed = context;
    used = launches = 0;
    round_number++;
    was_given_up = false;
    last_lap_ended_ns = clock_now_ns();
    steps_disturb();
    profile_is_timing = last.is_started = true;
}

bool stopwatch_is_started(void) {
    return last.is_started;
}

void stopwatch_stop(void) {
    profile_is_timing = last.is_started = false;
    last.is_uncollected = true;
    last.bytes = steps_last_bytes();
    last.closing = *interval_until(clock_now_ns());
    steps_disturb();
}

static bool read_ns(CUevent from, CUevent to, int64_t *ns) {
    float milliseconds;
    if (driver.cuEventElapsedTime(&milliseconds, from, to))
        return false;
    *ns = (int64_t)(1e6 * milliseconds);
    return true;
}

/* A step has thousands of launches, but few names. */
static Family family_of_slot(const Slot *slot) {
    static struct {
        const char *name;
        Family family;
    } known[509];
    __typeof__(known[0]) *entry = &known[(uintptr_t)slot->name % 509];
    if (entry->name != slot->name)
        *entry = (__typeof__(*entry)){slot->name, family_of(slot->name)};
    return entry->family;
}

static int compare_times(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Returns what the events add to a lap. The shorter holds are those that did not wait for the host.
 */
static int64_t overhead_ns(const Slot *end) {
    int64_t holds[64];
    int count = 0;
    for (const Slot *slot = slots + 1; slot < end && count < 64; slot++)
        count +=
            slot->is_complete && !slot->name && read_ns(slot->began, slot->ended, &holds[count]);
    qsort(holds, (size_t)count, sizeof *holds, compare_times);
    return count ? MAX(holds[count / 4] - HOLD_NS - HOLD_SLACK_NS, 0) : 0;
}

static size_t read_laps(const Slot *end, Lap *laps) {
    int64_t overhead = overhead_ns(end), began_ns, ns;
    size_t count = 0;
    const Slot *origin = NULL;
    for (const Slot *slot = slots + 1; slot < end; slot++) {
        if (!slot->is_complete)
            continue;
        origin = origin ? origin : slot;
        /* What comes after a step's last lap also comes before its first. */
        const Interval *interval = count ? &slot->interval : &last.closing;
        if (slot->name && read_ns(slot->began, slot->ended, &ns) &&
            read_ns(origin->began, slot->began, &began_ns))
            laps[count++] =
                (Lap){family_of_slot(slot),
                      began_ns + MIN(slot->idle_ns + overhead, ns - EMPTY_KERNEL_NS),
                      began_ns + ns,
                      slot->host_ns,
                      interval->work_ns,
                      interval->work_before_wait_ns,
                      interval->has_waited,
                      {slot->is_replaced, slot->replacement_ns, slot->replacement_share}};
    }
    return count;
}

bool stopwatch_collect(void) {
    if (!last.is_uncollected)
        return true;
    uint32_t wanted = used + 1;
    Slot *end = slots + MIN(wanted, MOST_LAPS);
    if (end[-1].is_complete && is_pending(end[-1].ended))
        return false;
    int64_t began_ns = clock_now_ns();
    TimedStep step = {was_given_up ? NULL : calloc(wanted, sizeof(Lap)), .weight = stride,
                      .bytes = last.bytes, .timed_launches = end - slots};
    CUstreamCaptureMode mode;
    if (step.laps && driver_relax_capture(&mode)) {
        step.count = read_laps(end, step.laps);
        driver_restore_capture(mode);
    }
    for (Slot *slot = slots; slot < end; slot++)
        slot->is_complete = false;
    step.reading_ns = clock_now_ns() - began_ns;
    profile_add_step(&step);
    free(step.laps);
    stride = wanted > MOST_LAPS ? MIN(4 * stride, MOST_STRIDE) : launches / (MOST_LAPS * 3 / 4) + 1;
    last.is_uncollected = false;
    steps_disturb();
    return true;
}
