/* Plans a chain over strided operands for the interpreter. */
#pragma once

#include "rules/chooser.h"

/* The chain must have passed chain_check, and the plan must be zeroed. */
Decline chain_plan(const ChainOp *chain, const Device *device, ChainPlan *plan);

/* These are the parts of chain_plan that follow the compiling of the program. */
bool chain_wants_many_quads(const ChainOp *chain, const Device *device,
                            const ChainProgram *program);
Decline chain_plan_launch(const ChainOp *chain, const Device *device, int quads, ChainPlan *plan);

void chain_describe(const ChainPlan *plan, PlanFields *fields);
