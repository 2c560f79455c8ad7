/* Turns the steps that a window holds into chains, and runs them. */
#pragma once

#include "dispatch/cuda/context.h"
#include "dispatch/window/held.h"
#include "rules/chain/graph.h"

enum {
    HELD_STEP_BYTES = 4096 /* A held launch of steps is at most this large. */
};

typedef struct {
    CudaQueue queue;
    Graph graph;
    Graph sliced; /* This is room for another way to see the same launches. */
    _Alignas(HELD_ALIGNMENT) char launches[GRAPH_MAX_STEPS][HELD_STEP_BYTES];
} HeldSteps;

/* Issues the held launches, as chains or alone. `graph` is either of the two above, linked. It
 * stops at a launch that fails, and returns its error. */
CUresult chains_issue(const HeldSteps *held, const Graph *graph);
