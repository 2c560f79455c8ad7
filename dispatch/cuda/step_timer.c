#include "dispatch/cuda/step_timer.h"

#include "dispatch/cuda/context.h"
#include "dispatch/steps.h"

void cuda_end_step(CUstream stream) {
    if (cuda_context_current() && !driver_is_capturing(stream))
        steps_end();
}
