// A single thread reads the GPU's clock and writes it where the host can read it.
//
//   GPU clock  -->  t0  -->  *stamp_ns
#include "kernels/check/step_clock.h"
#include "kernels/common/hardware.cuh"

KERNEL(step_clock, StepClockParams, 1) {
    *params.stamp_ns = device_clock_ns();
}

KERNEL(hold, HoldParams, 1) {
    spin_for(params.ns);
}

// The node may start before the one in front of it has ended, but must not end before it.
KERNEL(idle, IdleParams, 1) {
    (void)params;
    wait_for_earlier_work();
}
