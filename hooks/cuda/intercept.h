/* A launch of a known kernel is decoded into an op, and the op is dispatched. */
#pragma once

#include "dispatch/window/window.h"
#include "hooks/cuda/kernel_table.h"

/* Serves a launch on the job's own thread, and counts it. Returns true if its work is done;
 * otherwise the hook forwards it. */
bool launch_intercept(KnownKernel *kernel, const Launch *launch);

/* Serves a launch that was queued, and counts it. It is held in the window, substituted or
 * forwarded. In mode observe the job has made the launch already. */
CUresult launch_issue(KnownKernel *kernel, const Launch *launch, Window *window);
