/* Tries the kernels of queued launches, before they may join chains. */
#pragma once

#include "dispatch/window/foreach.h"
#include "hooks/cuda/kernel_table.h"

/* Each holds a trial if one is due, and returns true if the launch has run in it. */
bool trial_of_steps(KnownKernel *kernel, const Launch *launch, const Steps *steps,
                    CudaContext *context);
bool trial_of_list(KnownKernel *kernel, const Launch *launch, const ForeachStep *step,
                   CudaContext *context);
