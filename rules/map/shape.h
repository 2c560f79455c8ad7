/* A MapOp in the form that all map rules start from, and the checks that they share. */
#pragma once

#include "rules/chooser.h"

/* The kernels that compute one function on elements of one size. */
typedef struct {
    KernelId aligned_rows, ragged_rows, short_rows, tile;
} MapKernels;

/* The axes are merged and in the output's physical order, so the last one is contiguous there. */
typedef struct {
    int operands;
    int inner;       /* This is the index of the last axis. */
    int width;       /* A thread's vector holds this many elements. */
    int staged;      /* This input is transposed against the output. It is 0 if none is. */
    int staged_axis; /* The transposed input is contiguous along this axis. */
    MapKernels kernels;
    Layout view[MAP_MAX_OPERANDS];
    MapMath math;
} MapShape;

/* Returns true if the map kernels lack the map's function or its types. See interpreted.h. */
bool map_needs_interpreter(const MapOp *map);

/* Gives each operand's view, with the axes merged and in the output's physical order. */
void map_ordered_views(const MapOp *map, Layout *view);

/* Checks that the kernels have the op's types, can index it, and may write in any order. */
Decline map_covers(const Op *op);

Decline map_worth_planning(const Op *op);

/* The op must have passed map_covers, and not need the interpreter. */
Decline map_shape(const Op *op, MapShape *shape);

/* Tells whether the operand's base, and its strides along all axes but `axis`, are multiples of
 * `bytes`. */
bool map_is_aligned(const MapShape *shape, int operand, int axis, int64_t bytes);

/* Tells whether writing the output row by row would lose to the vendor's kernel, because the rows
 * are short and have gaps between them. */
bool map_rows_are_too_short(const Op *op, const MapShape *shape);

uint32_t map_stride_bytes(const MapShape *shape, int operand, int axis);

/* Lists the axes other than the inner one and `skipped`, and returns the product of their sizes. */
int64_t map_outer_axes(const MapShape *shape, int skipped, MapAxes *axes);
