/* A shape is what a group of tensors goes through, without their addresses, size or scalars. All of
 * an optimiser's parameters have the same shape, so it is made into a chain only once. */
#pragma once

#include "dispatch/window/foreach_store.h"
#include "rules/chain/build.h"

typedef struct {
    uint8_t function;
    uint8_t tensor[FUNCTION_MAX_OPERANDS]; /* Tensors are numbered from 1, as they first appear. */
    uint8_t broadcast; /* This has a bit for each operand that is one element. */
    bool output_is_dead;
} ShapeStep;

/* The steps in use come last, so shapes are equal if their first shape_bytes are. */
typedef struct {
    uint8_t type, count;
    ShapeStep step[CHAIN_MAX_INSTRUCTIONS];
} Shape;

static inline size_t foreach_shape_bytes(const Shape *shape) {
    return offsetof(Shape, step) + shape->count * sizeof(ShapeStep);
}

/* `end_launch` is the first launch that is not being fused with these pieces. */
void foreach_shape_of(const HeldPiece *const *pieces, int count, int end_launch, Shape *shape);

/* Builds the shape's chain, as a list of no tensors yet, and says which operand of which piece each
 * of its operands is. Returns the shape's count. If that would be no legal chain, it builds nothing
 * and returns how many of the first steps are one. `graph` is room to work in. */
int foreach_shape_build(const Shape *shape, Graph *graph, ChainOp *chain,
                        OperandName origins[CHAIN_MAX_OPERANDS]);
