/* A map applies a function to each element of strided views that have one shape. A permute is a map
 * that copies one view to another. */
#pragma once

#include "kernels/map/map.h"
#include "rules/op/function.h"
#include "rules/tensor/layout.h"

typedef struct {
    int64_t size;
    int64_t stride[MAP_MAX_OPERANDS]; /* Strides are in elements. */
} MapAxis;

/* Operand 0 is the output. The axes come last, because the cache key ends with those in use. */
typedef struct {
    uint8_t function; /* This is a Function. */
    uint8_t compute;  /* Inputs and the result are rounded to this DType. */
    uint8_t overlap;  /* This is the worst Overlap of the output with an input. */
    uint8_t dynamic;  /* The size of the source's contiguous axis is not known until run time. */
    uint8_t is_piece; /* It is a piece of a concatenation, whose size is judged as a whole. */
    uint8_t type[MAP_MAX_OPERANDS];
    uint8_t misalignment[MAP_MAX_OPERANDS]; /* This is each base address modulo MAP_VECTOR_BYTES. */
    int32_t rank;
    MapAxis axis[LAYOUT_MAX_RANK]; /* The outermost axis comes first. */
} MapOp;

/* Counts the operands, the output included. */
int map_operands(const MapOp *map);

void map_view(const MapOp *map, int operand, Layout *view);

/* Sets rank and axes from one view per operand. */
void map_set_views(MapOp *map, const Layout *views);

/* Sets what the op says about this call's addresses: misalignment and overlap. */
void map_set_addresses(MapOp *map, char *const *address);

/* Counts the bytes read and written. A broadcast element counts once. */
int64_t map_bytes_moved(const MapOp *map);
