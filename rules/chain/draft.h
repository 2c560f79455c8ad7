/* A draft is a set of steps that might run as one kernel, with what that kernel would load and
 * store. Its steps are of one space, and whatever they must follow is among them or has run. */
#pragma once

#include "rules/chain/graph.h"

/* The kernel for all the gradients of a norm runs only these kinds of step, in this order. */
typedef enum {
    GRADIENTS_NONE,
    GRADIENTS_WIDENED,
    GRADIENTS_OF_INPUT,
    GRADIENTS_OF_WEIGHT,
    GRADIENTS_OF_BIAS,
    GRADIENTS_ADDED,
    GRADIENTS_NARROWED,
    GRADIENTS_OTHER
} GradientsStage;

typedef struct {
    StepSet steps;
    StepSet stores;  /* These steps' results go to memory. */
    StepSet clashes; /* These steps' results must not, or a thread could see a wrong value. */
    StepSet missing; /* These steps belong to the same launches, and are not in yet. */
    int loads;
    int64_t bytes; /* The kernel would move this much. */

    /* These sort the steps whose functions are not elementwise. */
    StepSet row_functions, sums, ragged, column_sums, masks, rolls, normalisers;
    StepSet per_row; /* These steps' results are the same throughout a row. */
    /* These steps' outputs, or some input that is loaded, have gaps between a row's elements. */
    StepSet gapped_outputs;
    bool loads_gapped;
    bool orders_differ;

    bool has_parameter_gradients;
    GradientsStage stage;
    /* That kernel cannot store these steps' results, or not where they go. */
    StepSet unstorable;
} Draft;

/* Adds a step that comes after all those in the draft. An empty draft is all zeros. */
void draft_add(const Graph *graph, int index, Draft *draft);

Draft draft_of(const Graph *graph, StepSet steps);

/* Returns true if the axis that is summed over has to be kept apart. */
static inline bool draft_has_rows(const Draft *draft) {
    return draft->row_functions ||
           (draft->stores & draft->per_row && draft->steps & ~draft->per_row);
}

static inline bool draft_fits(const Draft *draft) {
    return steps_count(draft->steps) <= CHAIN_MAX_INSTRUCTIONS &&
           draft->loads <= CHAIN_MAX_INPUTS && draft->stores &&
           steps_count(draft->stores) <= CHAIN_MAX_OUTPUTS && steps_count(draft->masks) <= 1 &&
           steps_count(draft->rolls) <= 1 &&
           steps_count(draft->column_sums) <= CHAIN_MAX_COLUMN_SUMS && !draft->orders_differ;
}

/* Sums over columns, parameters' gradients and ragged norms have kernels with few other functions.
 * A block that holds rows would read or write a transposed operand a sector for each element. */
static inline bool draft_suits_rows(const Draft *draft) {
    if (draft->has_parameter_gradients &&
        (draft->stage == GRADIENTS_OTHER || draft->stores & draft->unstorable))
        return false;
    if (draft->column_sums)
        return !(draft->masks | draft->rolls | draft->normalisers);
    if (draft->ragged && draft->steps & ~(draft->ragged | draft->normalisers))
        return false;
    return !draft_has_rows(draft) ||
           !(draft->loads_gapped || draft->stores & draft->gapped_outputs);
}

/* Returns true if one kernel gives the job the same bits as the steps would, one by one. */
static inline bool draft_is_legal(const Draft *draft) {
    return !(draft->stores & draft->clashes) && !draft->missing && draft_fits(draft) &&
           draft_suits_rows(draft);
}
