/* A held launch is a copy of a vendor's launch, which a window keeps until it issues it. The hooks
 * make it, and their own fields follow these. */
#pragma once

#include "dispatch/cuda/driver.h"
#include "dispatch/cuda/profiler.h"
#include "dispatch/cuda/stopwatch.h"

typedef struct Held Held;

struct Held {
    /* Counts the launch, and substitutes or forwards it as if there were no window. */
    CUresult (*run_alone)(const Held *held);
    /* Makes the launch as the job made it, and counts nothing. */
    CUresult (*forward)(const Held *held);
    ProfilerTag tag;
    LapId lap;
};

enum {
    HELD_ALIGNMENT = 64
};
