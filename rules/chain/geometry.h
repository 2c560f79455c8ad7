/* Decides which thread of the interpreter owns which elements. kernels/chain/chain.cu has a
 * picture. */
#pragma once

#include "kernels/chain/chain.h"
#include "rules/op/chain.h"

/* Returns the axis along which an operand that is transposed against the first output is
 * contiguous, or -1 if there is no such operand. */
int chain_transposed_axis(const ChainOp *chain);

/* Tells whether the operand's quads along this axis are contiguous and aligned. */
bool chain_has_aligned_quads(const ChainOp *chain, int operand, int along);

/* Gives the geometry the operands' strides and the planes, once it has its steps. The last axis is
 * x. */
void chain_set_strides(const ChainOp *chain, int y_axis, ChainGeometry *geometry);

/* Fills a zeroed geometry, for threads of so many quads. */
Decline chain_plan_geometry(const ChainOp *chain, int quads, ChainGeometry *geometry);
