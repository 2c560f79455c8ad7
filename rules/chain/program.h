/* Turns a chain's instructions into the interpreter's program, and gives each value its slot. */
#pragma once

#include "kernels/chain/program.h"
#include "rules/op/chain.h"

/* The chain must have passed chain_check. It is declined only if it needs more turns or slots than
 * a program has. */
Decline chain_compile(const ChainOp *chain, ChainProgram *program);
