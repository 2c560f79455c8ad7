/* A draft is a set of steps that might run as one kernel, with what that kernel would load and
 * store. Its steps are of one space, and whatever they must follow is among them or has run. */
#pragma once

#include "kernels/chain/arguments.h"
#include "rules/chain/graph.h"

typedef struct {
    StepSet steps;
    StepSet stores;  /* These steps' results go to memory. */
    StepSet clashes; /* These steps' results must not, or a thread could see a wrong value. */
    int loads;
    int64_t bytes; /* The kernel would move this much. */
} Draft;

/* Adds a step that comes after all those in the draft. An empty draft is all zeros. */
void draft_add(const Graph *graph, int index, Draft *draft);

Draft draft_of(const Graph *graph, StepSet steps);

static inline bool draft_fits(const Draft *draft) {
    return steps_count(draft->steps) <= CHAIN_MAX_INSTRUCTIONS &&
           draft->loads <= CHAIN_MAX_INPUTS && steps_count(draft->stores) <= CHAIN_MAX_OUTPUTS;
}

/* Returns true if one kernel gives the job the same bits as the steps would, one by one. */
static inline bool draft_is_legal(const Draft *draft) {
    return !(draft->stores & draft->clashes) && draft_fits(draft);
}
