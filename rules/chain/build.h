/* Turns steps into a chain op, and the arguments of its call. The op must be zeroed. */
#pragma once

#include "rules/chain/draft.h"
#include "rules/chain/space.h"
#include "rules/op/chain.h"

/* The draft must be legal. Its steps become the instructions, in order. `origins` gets the operand
 * that each place in the chain's table stands for. */
void chain_build(const Graph *graph, const Draft *draft, ChainOp *chain, ChainArguments *arguments,
                 OperandName origins[CHAIN_MAX_OPERANDS]);

/* Makes a chain of one launch's steps, which graph_takes. It stores all their results. */
void chain_of_launch(const Step *steps, int count, ChainOp *chain, ChainArguments *arguments);
