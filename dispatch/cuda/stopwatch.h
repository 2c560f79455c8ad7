/* Times the launches of one step for the profile, each between two events.
 *
 * On an idle GPU the first event would pass before the kernel has arrived, and the lap would time
 * the host. So a short kernel first holds the stream, and launches gather behind it. That kernel
 * waits for nothing but the clock. Its known length also shows how much the events themselves add.
 */
#pragma once

#include "dispatch/cuda/context.h"
#include "dispatch/profile/profile.h"

typedef uint32_t LapId; /* This is 0 for a launch that is not timed. */

LapId stopwatch_begin_lap(CUstream stream, const char *name);
void stopwatch_end_lap(LapId lap);

/* These two enclose a launch on the thread that gives it to the driver. The name must never be
 * freed. */
static inline LapId stopwatch_begin(CUstream stream, const char *name) {
    return profile_wants_laps() && name ? stopwatch_begin_lap(stream, name) : 0;
}

static inline void stopwatch_end(LapId lap) {
    if (lap)
        stopwatch_end_lap(lap);
}

/* Call this after a call of the driver that may have blocked, so that its time is not taken for the
 * job's own work. `is_wait` says that the job asked to wait for the device. */
void stopwatch_note_call(int64_t began_ns, bool is_wait);

void stopwatch_replace(LapId lap, Replacement replacement);

/* The plans that this thread has just observed would run in the place of this launch. */
static inline void stopwatch_replace_by_plans(LapId lap) {
    if (!profile_plans.exists)
        return;
    if (lap)
        stopwatch_replace(lap, profile_plans);
    profile_plans = (Replacement){0};
}

/* The plan that replaces another launch would do this one's work too. */
static inline void stopwatch_absorb(LapId lap) {
    if (lap)
        stopwatch_replace(lap, (Replacement){true});
}

/* One thread calls these at a time, between steps, and with nothing left in the queue. */
void stopwatch_start(CudaContext *context);
bool stopwatch_is_started(void);
void stopwatch_stop(void);

/* Gives the last timed step to the profile once the device has ended it. Returns true if none is
 * left. The context that was timed must be current. */
bool stopwatch_collect(void);
