/* Ends a training step on a CUDA stream. */
#pragma once

#include "dispatch/cuda/driver.h"

/* Does nothing while the stream is capturing. It also times steps on the device: for an A/B test,
 * for tryouts and for the profile. */
void cuda_end_step(CUstream stream);
