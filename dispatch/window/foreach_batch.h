/* Turns a range of held launches into batches. A batch is one chain, with a row of arguments for
 * each group of tensors that goes through it. Rows touch no bytes that another row writes, so they
 * and the batches can run in any order. */
#pragma once

#include "dispatch/cuda/foreach_list.h"
#include "dispatch/window/foreach_shape.h"
#include "rules/op/op.h"

enum {
    FOREACH_MAX_BATCHES = 16,
    FOREACH_MAX_ROWS = 1 << 14
};

typedef struct {
    Shape shape;
    OperandName origins[CHAIN_MAX_OPERANDS];
    ForeachRow *first, *last;
    Op op;
} Batch;

typedef struct {
    int first_launch, end_launch;
    int first_piece, end_piece;
} LaunchRange;

typedef struct {
    int count, row_count;
    Batch batch[FOREACH_MAX_BATCHES];
    Graph graph;
    ForeachRow row[FOREACH_MAX_ROWS];
} Batches;

/* Returns the range's end_launch if it has made batches of it all. Otherwise it returns the launch
 * before which to cut, which is first_launch if that launch cannot run as chains even alone. The
 * store must have been sorted. */
int foreach_batches_make(ForeachStore *store, const LaunchRange *range, const Device *device,
                         Batches *batches);
