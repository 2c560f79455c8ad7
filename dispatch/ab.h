/* The job's side of `shunt ab`: it alternates two arms in windows of steps, and times them. */
#pragma once

#include "shim/json.h"

enum {
    AB_MAX_STEPS = 8192,
    AB_MAX_WINDOW = 256
};

/* 0 for arm A, 1 for B. It depends on the step's number alone, so ranks agree without talking.
 * The windows follow the Thue-Morse sequence, ABBA BAAB ...: each pair holds both arms, drift
 * cancels, and work that recurs every so many steps does not stay in one arm. */
static inline int ab_arm_of_window(int64_t window) {
    return __builtin_parityll(window);
}

void ab_begin_step(int64_t step);

/* When each step began on the device, where a host that runs ahead of it cannot shift time from one
 * arm into the other. A backend lets the device write here: these are whole pages. */
extern _Atomic int64_t ab_stamps_ns[AB_MAX_STEPS];

bool ab_wants_stamp(int64_t step);

/* Nanoseconds for each step from 0, with 0 for a step that was not timed. */
json_object *ab_times(void);
