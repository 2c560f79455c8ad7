/* Tells from a kernel's name where the job is in a training step. */
#pragma once

#include "dispatch/rollout/steps.h"

/* The answer holds for launches from the calling thread, which asks once for each launch site. */
StepRole step_role_of(const char *kernel_name);
