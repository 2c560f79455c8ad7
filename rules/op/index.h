/* An index op moves data between a list, whose elements it visits in order, and a table. At each
 * element of the list, an index says how many rows further into the table the partner lies. */
#pragma once

#include "kernels/index/index.h"
#include "rules/tensor/dtype.h"
#include "rules/tensor/layout.h"

typedef enum {
    INDEX_GATHER, /* This copies from the table to the list. */
    /* The list's rows are bags, each the sum or the mean of a stretch of the indexed rows. */
    INDEX_BAG_SUM,
    INDEX_BAG_MEAN,
    INDEX_ADD, /* This adds the list into the table, in any order. */
    /* So does this, but the indices are sorted and in range, and the order is fixed. Its axes are
     * planes, indices and columns. */
    INDEX_ADD_SORTED,
    /* This sets rows of the table to sums of partial sums, which are floats. Only the device knows
     * how many of either there are, so the list's shape is the most rows, by their columns. */
    INDEX_SUM_PARTIALS,
    INDEX_FUNCTION_COUNT
} IndexFunction;

/* Strides are in elements. */
typedef struct {
    int64_t size, list, table, index;
} IndexAxis;

typedef struct {
    uint8_t function, type;
    uint8_t index_type; /* This is i32 or i64. */
    uint8_t wraps;      /* A negative index counts from the end. */
    uint8_t order;      /* This is a SegmentOrder. */
    uint8_t by_blocks;  /* The vendor gives each row a block of its own. */
    uint8_t
        misalignment; /* The list's and the table's addresses modulo 16 are ORed together here. */
    uint8_t overlaps; /* What is written shares bytes with what is read. */
    int32_t rank;
    int64_t rows, row_stride;   /* The table has this many rows, or 0 if that is not known. */
    int64_t terms;              /* All bags together have this many indices. */
    IndexAxis axis[INDEX_AXES]; /* The outermost axis comes first. */
} IndexOp;

static inline bool index_is_bag(const IndexOp *index) {
    return index->function == INDEX_BAG_SUM || index->function == INDEX_BAG_MEAN;
}

static inline bool index_has_segments(const IndexOp *index) {
    return index->function >= INDEX_ADD_SORTED;
}

/* Adds an axis inside the others, or joins it to the last. Returns false if there is no room. */
bool index_add_axis(IndexOp *index, IndexAxis axis);

void index_list_view(const IndexOp *index, Layout *view);

/* Counts the elements from the table's first to its last. */
int64_t index_table_span(const IndexOp *index);

/* Sets what the op says about this call's addresses. */
void index_set_addresses(IndexOp *index, const IndexArguments *arguments);
