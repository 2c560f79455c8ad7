/* Weighs a chain's plan against the launches that it replaces. */
#pragma once

#include "rules/chooser.h"

/* Counts what the chain's instructions would move as launches of their own. */
int64_t chain_unfused_bytes(const ChainOp *chain);

Decline chain_pays(const ChainOp *chain, const Device *device, const ChainPlan *plan);
