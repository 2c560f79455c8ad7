/* The first kernel stamps the start of a training step with the device's clock. The second keeps
 * its stream waiting. The third fills a node of a graph that has no other work. */
#pragma once

#include <stdint.h>

#define STEP_CLOCK_KERNELS(X) X(step_clock) X(hold) X(idle)

typedef struct {
    int64_t *stamp_ns; /* This points to host memory. */
} StepClockParams;

typedef struct {
    int64_t ns;
} HoldParams;

typedef struct {
    char unused;
} IdleParams;
