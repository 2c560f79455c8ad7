#include "kernels/hardware.cuh"
#include "kernels/step_clock.h"

KERNEL(step_clock, StepClockParams, 1) {
    *params.stamp_ns = device_clock_ns();
}
