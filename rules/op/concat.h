/* A concatenation copies several strided inputs side by side along one axis of the output. It
 * stands for a `cat`, a `stack` or a `roll`. The copy of one input is called a piece. */
#pragma once

#include "rules/op/map.h"
#include "rules/op/step.h"

enum {
    CONCAT_MAX_PIECES = 16,
    CONCAT_MAX_RANK = 4
};

typedef struct {
    int64_t start, extent;           /* The piece fills this range of the output's axis. */
    int64_t stride[CONCAT_MAX_RANK]; /* These are the input's strides, in elements. */
} ConcatPiece;

/* No piece is empty, and no input overlaps the output. */
typedef struct {
    int element_bytes;
    int rank;
    int axis;
    int piece_count;
    int64_t size[CONCAT_MAX_RANK];   /* Each piece has these sizes on the other axes. */
    int64_t stride[CONCAT_MAX_RANK]; /* These are the output's strides, in elements. */
    ConcatPiece piece[CONCAT_MAX_PIECES];
} ConcatOp;

typedef struct {
    char *output;
    char *input[CONCAT_MAX_PIECES];
} ConcatArguments;

static inline int64_t concat_piece_size(const ConcatOp *concat, int index, int axis) {
    return axis == concat->axis ? concat->piece[index].extent : concat->size[axis];
}

/* Describes one piece as a copy. `map` must be zeroed. */
void concat_make_piece(const ConcatOp *concat, const ConcatArguments *addresses, int index,
                       MapOp *map, MapArguments *arguments);

/* Describes each piece as a step that copies. Returns false unless they are few, and of one size.
 */
bool concat_as_steps(const ConcatOp *concat, const ConcatArguments *addresses, Steps *steps);
