/* Sees a ReduceOp as a number of matrices, called slabs, whose rows are added up.
 * kernels/reduce/reduce.h explains the terms. */
#pragma once

#include "rules/chooser.h"

/* The axes are sorted by their stride in the source, the smallest first. */
typedef struct {
    int count;
    ReduceAxis axis[LAYOUT_MAX_RANK];
} AxisList;

typedef struct {
    int element_bytes;
    /* This kept axis is contiguous in the source. It has size 1 if the contiguous axis is summed
     * over. */
    ReduceAxis columns;
    AxisList slabs;
    AxisList reduced;

    /* reduce_shape_vectorise sets the fields below. */
    int width; /* A thread's vector holds this many elements. */
    int64_t fold;
    ReduceAxis rows;
    AxisList planes;
} ReduceShape;

/* Checks that the kernels have the op's types, and that the result overlaps nothing. */
Decline reduce_covers(const Op *op);

/* The op must have passed reduce_covers. */
Decline reduce_shape(const Op *op, ReduceShape *shape);

/* Prepares the shape for loads of `width` elements, and returns false unless every row starts on
 * such a vector. Short or odd rows that lie end to end are folded: several are loaded as one row of
 * at most `most_elements`. */
bool reduce_shape_vectorise(const Op *op, int width, int64_t most_elements, ReduceShape *shape);

/* Does the same with exactly this fold, for a sum over one axis. */
bool reduce_shape_fold(const Op *op, int width, int64_t fold, ReduceShape *shape);

int64_t axes_elements(const AxisList *axes);
int64_t result_count(const ReduceShape *shape);

/* These two need a shape that reduce_shape_vectorise has prepared. */
int64_t row_vectors(const ReduceShape *shape);
int vector_bytes(const ReduceShape *shape);
