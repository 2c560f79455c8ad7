/* Weighs a chain's plan against the launches that it replaces. */
#pragma once

#include "rules/chooser.h"

/* Counts what the chain's instructions would move as launches of their own. */
int64_t chain_unfused_bytes(const ChainOp *chain);

/* Tells whether threads of few quads would take longer over the program than memory does. */
bool chain_is_bound_by_instructions(const ChainOp *chain, const Device *device,
                                    const ChainProgram *program);

/* Returns how long the interpreter will probably take. It serves estimates, and no decision. */
double chain_likely_us(const ChainOp *chain, const Device *device, const ChainPlan *plan);

Decline chain_pays(const ChainOp *chain, const Device *device, const ChainPlan *plan);

/* Does the same for a plan that was made for the chain's axes in another order. */
Decline chain_pays_as(const ChainOp *chain, const ChainOp *tiled, const Device *device,
                      const ChainPlan *plan);

/* Tells whether looking the results up in a table would be quicker than running the program. */
bool chain_table_pays(const ChainOp *chain, const Device *device, const ChainProgram *program);
