/* The host and columns.cu share these types. That file has a picture. */
#pragma once

#include "kernels/chain/chain.h"
#include "kernels/reduce/reduce.h"

enum {
    COLUMN_THREADS = 512 /* A block has at most this many. */
};

/* This says what a thread adds up. ReduceOrder explains strands and their running sums. */
typedef enum {
    COLUMN_STRAND_OF_QUAD,   /* Its four quads are the four running sums of four columns. */
    COLUMN_STRAND_OF_SINGLE, /* The elements of each quad are the running sums of one column. */
    COLUMN_RUNNING_QUAD      /* Its four quads are terms of one running sum of four columns. */
} ColumnShare;

typedef struct {
    ReduceOrder order;
    uint32_t share;        /* This is a ColumnShare. */
    uint32_t busy_threads; /* A block has whole tiles, and only one if the order has blocks. */
    uint32_t rounds, round_rows;
    uint32_t first_byte; /* Here in shared memory, each thread has room for a quad. */
} ColumnGeometry;

typedef struct {
    ChainParams chain;
    ColumnGeometry columns;
    /* If the order has several blocks, their sums wait here, and each tile has a ticket. */
    float *partials;
    uint32_t *tickets;
} ColumnParams;

#define CHAIN_COLUMN_KERNELS(X) X(chain_columns)
