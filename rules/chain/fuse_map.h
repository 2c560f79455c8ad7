/* Plans a chain over strided operands for the interpreter. */
#pragma once

#include "rules/chooser.h"

/* The chain must have passed chain_check, and the plan must be zeroed. */
Decline chain_plan(const ChainOp *chain, const Device *device, ChainPlan *plan);

void chain_describe(const ChainPlan *plan, PlanFields *fields);
