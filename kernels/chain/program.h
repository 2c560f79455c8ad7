/* A program is a chain in the form that the interpreter runs. A thread keeps the elements of one
 * value in registers, as its accumulator. Inputs, and results that are needed later, lie in slots
 * of shared memory that belong to the thread alone. An input's slot holds it in its own type, and a
 * result's as floats. Slots are placed and measured in units of one byte for each element. */
#pragma once

#include "kernels/chain/arguments.h"
#include "kernels/common/functions.h"

#include <stdint.h>

enum {
    CHAIN_QUAD = 4, /* A quad is this many elements that a thread can load or store at once. */
    CHAIN_WARP = 32,
    CHAIN_MAX_TURNS = 64,
    CHAIN_MAX_UNITS = 64,
    /* This function is FUNCTION_ADD with its second input in the accumulator. */
    CHAIN_ADD_TO = FUNCTION_COUNT
};

/* A unit takes this much shared memory in a thread that has so many quads. */
#define CHAIN_UNIT_BYTES(quads) ((quads) < 4 ? CHAIN_VECTOR_BYTES : (quads)*CHAIN_QUAD)

/* A turn does those of these things that it names, in this order. */
typedef enum {
    TURN_LOADS = 1,          /* It reads slot a into the accumulator. */
    TURN_APPLIES = 2,        /* It applies a function that is long, or has at most one input. */
    TURN_COMBINES = 4,       /* It applies a short function of several inputs. */
    TURN_ROUNDS_TO_BF16 = 8, /* It rounds the accumulator. */
    TURN_ROUNDS_TO_F16 = 16,
    TURN_SAVES = 32,  /* It writes the accumulator to the slot `saved`. */
    TURN_STORES = 64, /* It writes the accumulator to an output. */
    /* That store rounds. It is then cheaper too, since it need not keep a NaN's bits. */
    TURN_STORE_ROUNDS = 128
} TurnAction;

/* This is one turn of the interpreter's loop. Slot c holds floats, and so does b for a long
 * function, which also uses `saved` as room to work in. */
typedef struct {
    uint32_t actions;          /* These are TurnActions. */
    uint8_t function, compute; /* These are a Function and its DType. */
    uint8_t scalar;            /* The function's scalars start at this index. */
    uint8_t a, b, c, saved;
    uint8_t a_type, b_type;
    uint8_t output, output_type; /* The output is given by its place among the operands. */
} ChainTurn;

typedef struct {
    uint8_t operand, element_bytes, slot;
} ChainLoad;

typedef struct {
    uint32_t loads, turns;
    uint32_t units; /* A thread's slots take this many in all. */
    ChainLoad load[CHAIN_MAX_INPUTS];
    ChainTurn turn[CHAIN_MAX_TURNS];
} ChainProgram;
