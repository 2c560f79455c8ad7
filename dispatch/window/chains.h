/* Turns the steps that a window holds into chains, and runs them. */
#pragma once

#include "dispatch/cuda/context.h"
#include "dispatch/window/held.h"
#include "rules/chain/graph.h"

enum {
    HELD_STEP_BYTES = 2048 /* A step's held launch is at most this large. */
};

typedef struct {
    CudaQueue queue;
    Graph graph;
    _Alignas(HELD_ALIGNMENT) char launches[GRAPH_MAX_STEPS][HELD_STEP_BYTES];
} HeldSteps;

/* Issues the steps of the linked graph, as chains or alone. It stops at a launch that fails, and
 * returns its error. */
CUresult chains_issue(const HeldSteps *held);
