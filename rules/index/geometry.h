/* What the rules index.gather and index.add have in common. */
#pragma once

#include "rules/chooser.h"

/* Checks the shape that the op's function needs, its types, and that the kernels can index it. */
Decline index_check(const IndexOp *index);

/* Returns the largest unit, of at most 16 bytes, in which every row can be moved. */
int index_unit_bytes(const IndexOp *index);

/* Fills in the axes for units of this size. The items are the units. */
void index_fill_geometry(const IndexOp *index, int unit_bytes, IndexGeometry *geometry);

/* Plans a kernel whose threads take `depth` units each. */
void index_plan_units(const Op *op, int unit_bytes, int depth, KernelId kernel, IndexPlan *plan);

void index_describe(const Plan *plan, PlanFields *fields);
