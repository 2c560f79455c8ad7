/* Lowers a chain's instructions to nodes, in which every conversion is explicit and each value has
 * a type that the interpreter can read where it is needed. */
#pragma once

#include "rules/op/chain.h"

/* Here a value is an input, or the result of a node: node i makes value CHAIN_FIRST_RESULT + i. */
enum {
    CHAIN_MAX_NODES = 64,
    NODE_NONE = UINT8_MAX
};

/* A node brings its first input to the accumulator, applies a function, rounds and stores. */
typedef struct {
    uint8_t function; /* This is a Function, or an action that stands in for one. FUNCTION_COPY does
                         nothing. */
    uint8_t compute, scalar;
    uint8_t rounding;                       /* This is a DType. Only the 16-bit ones round. */
    uint8_t inputs;                         /* So many of the next are in use. */
    uint8_t input[ROW_FUNCTION_MAX_INPUTS]; /* These are values. */
    uint8_t result; /* This is the node's own value or, if it only stores, its input. */
    uint8_t output; /* This is a place among the operands, or NODE_NONE. */
} ChainNode;

typedef struct {
    int count;
    bool stays_in_row; /* A thread's elements all lie in one row. */
    ChainNode node[CHAIN_MAX_NODES];
} ChainNodes;

/* Returns false if the chain needs too many nodes. */
bool chain_lower(const ChainOp *chain, ChainNodes *nodes);

/* Returns true for a function that the interpreter applies to values in slots, part by part. */
bool chain_function_is_long(int function);

/* Returns the value that is in the accumulator when this node begins. */
static inline int chain_accumulator_before(const ChainNodes *nodes, int index) {
    return index ? nodes->node[index - 1].result : NODE_NONE;
}

/* A slot holds an input in its own type and a result as floats. If a thread stays in one row, an
 * f32 input that is the same throughout a row is held as one float. That is this kind of slot. */
enum {
    SLOT_FOR_ROW = DTYPE_COUNT
};

/* Returns a DType or SLOT_FOR_ROW. */
static inline int chain_slot_kind(const ChainOp *chain, const ChainNodes *nodes, int value) {
    if (value >= CHAIN_FIRST_RESULT)
        return DTYPE_F32;
    DType type = chain->operand[value].type;
    return nodes->stays_in_row && type == DTYPE_F32 && chain_is_per_row(chain, value) ? SLOT_FOR_ROW
                                                                                      : (int)type;
}
