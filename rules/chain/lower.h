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
    uint8_t function; /* This is a Function or ACTION_ADD_TO. FUNCTION_COPY does nothing. */
    uint8_t compute, scalar;
    uint8_t rounding;                   /* This is a DType. Only the 16-bit ones round. */
    uint8_t input[FUNCTION_MAX_INPUTS]; /* These are values, or NODE_NONE. */
    uint8_t result; /* This is the node's own value or, if it only stores, its input. */
    uint8_t output; /* This is a place among the operands, or NODE_NONE. */
} ChainNode;

typedef struct {
    int count;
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

/* Returns the type in which a slot holds the value. */
static inline DType chain_slot_type(const ChainOp *chain, int value) {
    return value < CHAIN_FIRST_RESULT ? chain->operand[value].type : DTYPE_F32;
}
