/* The host shares these types with the kernels that index. Each works between a list, whose
 * elements it visits in order, and a table, in which an index chooses the row. */
#pragma once

#include "kernels/common/divider.h"
#include "kernels/common/dtype.h"

enum {
    INDEX_AXES = 4,
    INDEX_THREADS = 256,
    INDEX_IN_FLIGHT = 4,    /* A thread loads this many units before it uses any. */
    INDEX_GROUPED_ROWS = 8, /* To group equal indices, a thread sorts at most this many rows. */
    INDEX_BLOCK_SEGMENTS = 512,
    INDEX_STAGE_BYTES = 16 << 10,
    INDEX_TILE_BYTES = 128,
    INDEX_SINK_BYTES = 16 /* Shared memory starts with these. */
};

/* A gather keeps more small units in flight, and so does a bag. */
#define INDEX_GATHER_DEPTH(unit_bytes) ((unit_bytes) < 16 ? 2 * INDEX_IN_FLIGHT : INDEX_IN_FLIGHT)

/* This is how the vendor adds up the terms of one row, once the indices are sorted. */
typedef enum {
    SEGMENT_IN_TURN,  /* It adds them in float, and then adds the row's old value. */
    SEGMENT_BY_WARP,  /* The same, but 32 lanes first share all whole rounds of 32 terms. */
    SEGMENT_ROUNDING, /* It adds each to the row's value, and rounds each time. */
    SEGMENT_ORDER_COUNT
} SegmentOrder;

/* An output's extent can be unknown, so in a check the kernels take the digest themselves. */
typedef enum {
    SINK_STORE,
    SINK_ADD_DIGEST,     /* Nothing is stored. The digest gains what would be. */
    SINK_SUBTRACT_DIGEST /* The digest loses what memory holds in the same places. */
} SinkMode;

typedef struct {
    uint32_t mode;   /* This is a SinkMode. */
    uint32_t change; /* This bit is set in `flags` if a store would change memory. */
    unsigned long long *digest;
    uint32_t *flags;
} IndexSink;

/* This part of a launch changes from call to call. */
typedef struct {
    char *list, *table;
    const char *index;
    float factor;    /* Atomic adds multiply each term by this. */
    int64_t padding; /* Bags and partial sums leave out this row of the table. */
    /* A bag's indices start at its entry in `starts`, and a row's partial sums likewise. */
    const char *starts;
    const int64_t *places; /* Sorted indices came from these places in the list. */
    /* Bags may have a weight for each index. They also write each index's bag, and their sizes. */
    const char *weights;
    char *bag_of, *bag_sizes;
    /* For partial sums, these say where each row first occurs among the sorted indices, and how
     * many rows and partial sums there are. */
    const char *firsts;
    const int64_t *row_count, *partial_count;

    IndexSink sink;
    /* If `window_bytes` is set, atomic adds go only to so much of the table from `window_start` on,
     * and `table` points at that part. */
    uint64_t window_start, window_bytes;
} IndexArguments;

/* A unit is what a thread moves at once. The axes start with the innermost, which counts the units
 * of a row. Strides are in bytes. */
typedef struct {
    uint32_t items, axes;
    Divider size[INDEX_AXES];
    uint32_t list[INDEX_AXES], table[INDEX_AXES], index[INDEX_AXES];
    uint64_t rows, row_bytes;
    uint64_t table_bytes; /* The table spans this much. */
    uint32_t index_bytes, element_bytes;
    uint32_t wraps; /* A negative index counts from the end. */
    uint32_t order; /* This is a SegmentOrder. */
    uint32_t is_mean;
    uint32_t is_plain; /* The list is dense, and has one index for each of its rows. */
    uint32_t terms;    /* All bags together have this many indices. */
    /* A block takes `block_rows` rows or positions, and `tile` units of each. */
    uint32_t block_rows;
    Divider tile, tiles, chunks;
    Divider row_threads; /* A short segment takes this many threads. */
} IndexGeometry;

typedef struct {
    IndexArguments arguments;
    IndexGeometry geometry;
} IndexParams;

/* A row gives a kernel's name, its function and that function's template arguments. The number in a
 * name is the bytes of a unit. */
#define INDEX_GATHER_KERNELS(X)                                                                    \
    X(gather2, gather, 2)                                                                          \
    X(gather4, gather, 4)                                                                          \
    X(gather8, gather, 8)                                                                          \
    X(gather16, gather, 16)                                                                        \
    KERNELS_OF_TYPES(X, bags16, bags, 16)                                                          \
    KERNELS_OF_TYPES(X, bags4, bags, 4)                                                            \
    X(bags2_f16, bags, 2, DTYPE_F16)                                                               \
    X(bags2_bf16, bags, 2, DTYPE_BF16)

#define INDEX_ATOMIC_KERNELS(X)                                                                    \
    KERNELS_OF_TYPES(X, add_rows16, add_rows, 16)                                                  \
    KERNELS_OF_TYPES(X, add_rows4, add_rows, 4)                                                    \
    KERNELS_OF_TYPES(X, add_elements, add_elements, false)                                         \
    X(count_terms, add_elements, true, DTYPE_F32)

/* The first two arguments say whether the terms are partial sums, and whether a unit is a vector.
 */
#define INDEX_SEGMENT_KERNELS(X)                                                                   \
    KERNELS_OF_TYPES(X, add_sorted_vectors, add_segments, false, true)                             \
    KERNELS_OF_TYPES(X, add_sorted, add_segments, false, false)                                    \
    KERNELS_OF_TYPES(X, add_partial_vectors, add_segments, true, true)                             \
    KERNELS_OF_TYPES(X, add_partials, add_segments, true, false)
