/* The host shares these types with the kernels for a softmax across an axis that is not the last.
 * The tensor is a stack of slabs. Each column of a slab gets a softmax of its own. */
#pragma once

#include "kernels/common/divider.h"
#include "kernels/common/dtype.h"
#include "kernels/common/threads.h"
#include "kernels/norm/norm.h"

enum {
    ACROSS_MAX_THREADS = 512
};

/* These are the kinds of unit that a thread takes from each of its rows. */
typedef enum {
    ACROSS_VECTOR,
    ACROSS_SPREAD, /* Its columns lie `units` apart. */
    ACROSS_COLUMN,
    ACROSS_UNIT_COUNT
} AcrossUnit;

/* A thread holds this many units at once. */
#define ACROSS_DEPTH(unit) ((unit) == ACROSS_COLUMN ? 16 : 8)

/* Columns that are few and long are cut into chunks, and then take the last three launches. */
typedef enum {
    ACROSS_WHOLE,
    ACROSS_SUM_CHUNKS,
    ACROSS_MERGE_CHUNKS,
    ACROSS_WRITE_CHUNKS
} AcrossPhase;

/* A group of `tile` by `lanes` threads takes `tile` units of one chunk. */
typedef struct {
    uint32_t slabs, length, columns, units;
    uint32_t pitch, result_pitch; /* The rows of a slab lie this many bytes apart. */
    Divider tile, lanes, tiles, chunks;
    uint32_t chunk_length, block_groups;
    uint32_t is_logarithm;
} AcrossGeometry;

typedef struct {
    NormArguments arguments;
    AcrossGeometry geometry;
    uint32_t phase;
    char
        *partials; /* This holds two floats for each column of each chunk, and then of each slab. */
} AcrossParams;

/* A row gives a kernel's name, its unit, whether it is backward, and the type. */
#define ACROSS_KERNELS(X)                                                                          \
    KERNELS_OF_TYPES(X, across_forward_vectors, ACROSS_VECTOR, false)                              \
    KERNELS_OF_TYPES(X, across_forward_spread, ACROSS_SPREAD, false)                               \
    KERNELS_OF_TYPES(X, across_forward, ACROSS_COLUMN, false)                                      \
    KERNELS_OF_TYPES(X, across_backward_vectors, ACROSS_VECTOR, true)                              \
    KERNELS_OF_TYPES(X, across_backward_spread, ACROSS_SPREAD, true)                               \
    KERNELS_OF_TYPES(X, across_backward, ACROSS_COLUMN, true)
