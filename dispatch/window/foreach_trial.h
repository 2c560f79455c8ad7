/* A foreach kernel on probation is tried on a few of its launch's pieces, each as a chain of one
 * instruction that Shunt's foreach kernel runs. */
#pragma once

#include "dispatch/cuda/check/probation.h"
#include "rules/op/foreach_step.h"

enum {
    FOREACH_TRIED_PIECES = 3
};

_Static_assert((int)FOREACH_TRIED_PIECES <= (int)SHADOW_MAX_OUTPUTS, "each piece is an output");

/* Adds works and their outputs to a candidate that has room for FOREACH_TRIED_PIECES. Each work
 * gets a copy of `call`. It adds none if every piece that it looks at races with another. */
void foreach_choose_works(const ForeachStep *step, const CudaCall *call, Candidate *candidate);
