/* These are the bounds of a chain, and the part of its launch that changes from call to call. */
#pragma once

#include "kernels/common/divider.h"

enum {
    CHAIN_MAX_INPUTS = 8,
    CHAIN_MAX_OUTPUTS = 8,
    /* In a table of operands, input i is at place i, and output i at CHAIN_FIRST_OUTPUT + i. */
    CHAIN_FIRST_OUTPUT = CHAIN_MAX_INPUTS,
    CHAIN_MAX_OPERANDS = CHAIN_MAX_INPUTS + CHAIN_MAX_OUTPUTS,
    CHAIN_MAX_INSTRUCTIONS = 32,
    CHAIN_MAX_SCALARS = 2 * CHAIN_MAX_INSTRUCTIONS,
    CHAIN_MAX_RANK = 8,
    CHAIN_MAX_COLUMN_SUMS = 4,
    CHAIN_VECTOR_BYTES = 16
};

/* The vendor deals a row's elements out to lanes, in vectors. Each lane adds up its own, with a
 * running sum for each place in a vector. A tree then joins the lanes of each set, and another the
 * sets. The three counts are given as logarithms to the base 2. */
typedef struct {
    uint8_t vector, lanes, sets;
    uint8_t joins_neighbours; /* Otherwise a tree adds its upper half to its lower half. */
} RowOrder;

enum {
    ROW_MOST_SETS = 16
};

/* These are the random numbers of one dropout. The vendor deals the elements out to its threads in
 * vectors, and each thread counts through a Philox sequence of its own, four numbers at a time. */
typedef struct {
    uint64_t seed, first_count;
    Divider threads;
    uint32_t vector_quads; /* This is a logarithm to the base 2. */
} ChainDraw;

/* A roll turns each stretch of `period` bytes from `origin` on, so that byte `shift` comes first.
 */
typedef struct {
    const char *origin;
    Divider period;
    uint32_t shift;
} ChainRoll;

typedef struct {
    char *base[CHAIN_MAX_OPERANDS];
    /* Each instruction in turn has as many of these as its function takes. */
    float scalar[CHAIN_MAX_SCALARS];
    ChainDraw draw; /* A chain has at most one dropout, and one roll. */
    ChainRoll roll;
} ChainArguments;
