/* Estimates that decide whether folding or padding wins, and in which way. */
#pragma once

#include "rules/matmul_steps.h"

/* The least alignment, in bytes, of any matrix's base, strides or contiguous extent. */
int matmul_kernel_alignment(const MatmulOp *matmul);

/* What cuBLAS takes for one call. */
double matmul_product_us(const Device *device, const MatmulOp *matmul);

/* Why the op cannot be cut into steps, or DECLINE_NONE. */
Decline matmul_can_rearrange(const MatmulOp *matmul);

/* Walks a plan whose totals are zero, and fills them in. Declines if a step cannot run. */
Decline matmul_add_up(const Op *op, MatmulPlan *plan);

/* Tries the ways to run `draft`, which says what is folded and whether to pad. Puts one in `best`
 * if that is faster than what it holds, or if it holds nothing yet. */
Decline matmul_improve(const Op *op, const MatmulPlan *draft, MatmulPlan *best);

/* DECLINE_NONE if the plan is enough of a gain over the vendor's call. */
Decline matmul_judge(const Op *op, MatmulPlan *plan);
