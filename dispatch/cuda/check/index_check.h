/* Compares index ops with the vendor's kernels, in probation and in shadow checks. Their outputs
 * cannot be cut into parts for the stage, since the indices decide which elements are written. The
 * job keeps the vendor's result. */
#pragma once

#include "dispatch/cuda/check/probation.h"
#include "dispatch/cuda/check/shadow_pass.h"

/* For an exact op, the kernel itself adds to the digest what it would store, or takes off what lies
 * in those places. */
Decline index_digest(const Comparison *comparison, const Work *work, SinkMode mode);

/* These two come before and after the vendor's atomic adds, and compare a window of the table. Each
 * comparison in a process takes the window after the last one's. */
typedef struct {
    ShadowOperand in_job, staged, counts;
} IndexWindow;

Decline index_add_to_window(const Comparison *comparison, const Work *work, CUdeviceptr stage,
                            IndexWindow *window);
bool index_compare_window(const Comparison *comparison, const Work *work,
                          const IndexWindow *window);

/* Agreement in a window counts only if its terms vary, and some of them fell into it. */
enum {
    INDEX_WINDOW_EVIDENCE = 1 << 1 | 1 << 2 | 1 << SHADOW_MAX_INPUTS
};
