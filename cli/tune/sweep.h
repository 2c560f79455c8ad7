/* Looks for a kernel that beats what one matmul gets by default. */
#pragma once

#include "cli/tune/gpu.h"

typedef struct {
    const char *skipped; /* why nothing was measured, or NULL */
    int tried;
    double vendor_us;  /* the heuristic's choice */
    double default_us; /* what the rules make of that */
    double best_us;
    bool won; /* `best` is exact, and beat the default by the margin when it was timed again */
    LtConfig best;
} Sweep;

/* Tries no more candidates once `should_stop` says so. */
void sweep_matmul(const Gpu *gpu, const MatmulOp *matmul, bool (*should_stop)(void), Sweep *sweep);
