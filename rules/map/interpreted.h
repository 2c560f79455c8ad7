/* A map for which the map kernels have no code runs as a chain of one instruction. It still counts
 * for permute.rows or, if an operand is transposed, for permute.trans. */
#pragma once

#include "rules/chooser.h"

/* Returns false if the map has more axes than a chain, even after merging. */
bool map_as_chain(const MapOp *map, ChainOp *chain);

/* Plans for the rule that plan->rule names. The op must have passed map_covers. */
Decline map_interpreted_plan(const Op *op, Plan *plan);

Decline map_interpreted_pays(const Op *op, const Plan *plan);
