/* Weighs a chain's plan against the launches that it replaces. */
#pragma once

#include "rules/chooser.h"

Decline chain_pays(const ChainOp *chain, const Device *device, const ChainPlan *plan);
