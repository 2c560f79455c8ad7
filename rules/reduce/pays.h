/* Decides whether replacing a sum pays. */
#pragma once

#include "rules/reduce/shape.h"

/* The shape and the plan are those for plain loads. TMA is only a few percent ahead of plain loads,
 * so it pays where they do. */
Decline reduce_pays(const Op *op, const ReduceShape *shape, const ReducePlan *plan);
