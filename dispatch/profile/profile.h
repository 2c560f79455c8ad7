/* The profile says where the device's time goes in a step. A backend times the launches of a few
 * steps, which this file chooses so that they take under 1% of the job's time. */
#pragma once

#include "dispatch/profile/families.h"
#include "rules/estimate.h"
#include "shim/json.h"

#include <stdatomic.h>

/* This is set during a step that is being timed. */
extern atomic_bool profile_is_timing;

static inline bool profile_wants_laps(void) {
    return atomic_load_explicit(&profile_is_timing, memory_order_relaxed);
}

/* In mode observe, this says what would run in the place of a launch. */
typedef struct {
    bool exists;
    float ns, share; /* It would take this long, and this share of the launch's own time. */
} Replacement;

/* This adds up the plans that the thread has observed and not yet tied to a launch. */
extern _Thread_local Replacement profile_plans;

static inline void profile_note_plan(const Gain *gain) {
    profile_plans = (Replacement){true, profile_plans.ns + (float)gain->own_ns, gain->own_share};
}

/* A thread of the job's has waited until the device was idle. */
void profile_count_wait(void);

/* A lap is one timed launch. */
typedef struct {
    Family family;
    int64_t began_ns, ended_ns; /* These are on the device, from any origin. */
    int64_t host_ns;            /* The launch held its thread for this long. */
    /* Since the lap before, the job worked this long on the host. If it waited for the device to
     * finish, some of that work came before the wait. */
    int64_t work_ns, work_before_wait_ns;
    bool follows_wait;
    Replacement replacement;
    /* The profile works these out: the share of the lap in which no earlier one still runs, and
     * the time of what would run in its place. */
    double sole_share, after_ns;
} Lap;

typedef struct {
    Lap *laps;      /* These are in the order of their launches. */
    size_t count;   /* This is 0 if the step could not be timed to its end. */
    int64_t weight; /* Each lap stands for this many launches. */
    int64_t bytes;  /* The framework allocated this much. */
    int64_t timed_launches, reading_ns;
} TimedStep;

/* Call this at every step's start. If it returns true, the backend may time that step, and calls
 * profile_add_step once it has the times. `has_launcher` says whether the queue can take launches
 * off the job's threads. */
bool profile_is_due(int64_t step, bool has_launcher);

void profile_add_step(const TimedStep *timed);

void profile_add_to_record(json_object *record);
