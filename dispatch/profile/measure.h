/* Sums up the laps of one timed step. */
#pragma once

#include "dispatch/profile/replay.h"

typedef struct {
    double ns, launches;
    double after_ns, after_launches; /* These are with the plans that were observed. */
} Share;

typedef struct {
    double bytes, busy_ns, collective_ns, launch_ns, waits;
    Share families[FAMILY_COUNT];
    Replays replays;
} StepFigures;

/* Fills in all but `waits`. Returns false if the step has no laps, or memory runs out. */
bool measure_step(const TimedStep *timed, bool has_launcher, StepFigures *step);
