/* A step on one half of a tensor cannot share a space with a step on all of it. It can if that step
 * is sliced into one step for each half. This is how a `cat` joins the steps around it, and how a
 * rotary embedding becomes one kernel. */
#pragma once

#include "rules/chain/graph.h"

/* Looks in a linked graph for steps that meet an equal part of their operands in another step. If
 * there are any, it fills `sliced` with the same launches, not yet linked, and returns true. */
bool graph_slice(const Graph *graph, Graph *sliced);
