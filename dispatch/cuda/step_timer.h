/* Ending a step on a CUDA stream. */
#pragma once

#include "dispatch/cuda/driver.h"

/* Does nothing while the stream is capturing. In an A/B test it times steps with events, and never
 * waits for one. */
void cuda_end_step(CUstream stream);
