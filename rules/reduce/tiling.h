/* Spreads a sum over threads and blocks. kernels/reduce/reduce.h explains the terms. */
#pragma once

#include "rules/reduce/shape.h"

enum {
    TMA_MAX_BOX = 256,
    REDUCE_MIN_THREADS = 128
};

/* The caller sets `boxed`, and the functions below fill in the rest. */
typedef struct {
    bool boxed; /* Each tile is fetched as a TMA box, so it must lie within one slab. */
    int64_t tile, lanes, vectors, tiles, plane_steps, steps, splits;
    int64_t block_steps; /* No block takes more steps than this. */
    int64_t shared_bytes, scratch_bytes;
    ReduceOrder order;
    int64_t groups;
} Tiling;

/* Sets the number of vectors in a tile, and with it the number of tiles. */
void tiling_set_tile(const ReduceShape *shape, int64_t tile, Tiling *tiling);

/* Chooses tiles for adding in whichever order suits the GPU best. */
void tiling_choose_free(const Device *device, const ReduceShape *shape, Tiling *tiling);

/* Chooses tiles for adding in the vendor's order. Returns false if the op names no order, or if
 * keeping it would be much slower. */
bool tiling_choose_ordered(const Op *op, const ReduceShape *shape, Tiling *tiling);
/* Does the same for narrow rows that are folded so that each running sum has a column. */
bool tiling_choose_folded(const Op *op, const ReduceShape *shape, Tiling *tiling);
void tiling_choose_affine(const Op *op, const ReduceShape *shape, Tiling *tiling);

/* Turns the tiles into launches. */
Decline reduce_fill_plan(const Op *op, const ReduceShape *shape, const Tiling *tiling,
                         KernelId kernel, ReducePlan *plan);

void reduce_describe(const Plan *plan, PlanFields *fields);

/* Returns false if TMA cannot step along one of the axes. */
bool reduce_describe_tensor(const ReduceShape *shape, const Tiling *tiling, ReduceTensor *tensor);

/* Returns the distance from one row of partial sums to the next, in floats. */
int64_t partials_pitch(const ReduceShape *shape);
