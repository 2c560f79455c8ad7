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
    CHAIN_MAX_TURNS = 128,
    CHAIN_MAX_UNITS = 64
};

/* A unit takes this much shared memory in a thread that has so many quads, a multiple of 4. */
#define CHAIN_UNIT_BYTES(quads) (CHAIN_QUAD * (quads))

/* A Function that is short and has at most one input is its own action. So is tanh, which models
 * that write out their GELU spend much time in, and so is each function that is not elementwise.
 * These are the other actions. */
typedef enum {
    ACTION_END = STEP_FUNCTION_COUNT,
    /* These read `slot` into the accumulator. */
    ACTION_LOAD_F32,
    ACTION_LOAD_F16,
    ACTION_LOAD_BF16,
    ACTION_LOAD_BOOL,
    /* These apply a short `function` of several inputs, the second of which is in `slot`. */
    ACTION_COMBINE_F32,
    ACTION_COMBINE_F16,
    ACTION_COMBINE_BF16,
    ACTION_COMBINE_BOOL,
    ACTION_APPLY_LONG, /* This applies a long `function`, and uses `slot` as room to work in. */
    ACTION_ROUND_F16,
    ACTION_ROUND_BF16,
    ACTION_SAVE,  /* This writes the accumulator to `slot`. */
    ACTION_STORE, /* This writes the accumulator, which already has `type`, to an output. */
    /* This one rounds as it stores. That is cheaper, because no NaN's bits have to be kept. */
    ACTION_ROUND_AND_STORE,

    /* These stand in for functions. The first is FUNCTION_ADD with its inputs swapped. The others
     * round to bf16 too, which spares the commonest instructions a second turn. */
    ACTION_ADD_TO,
    ACTION_ADD_TO_BF16,
    ACTION_ADD_BF16,
    ACTION_MULTIPLY_BF16,
    ACTION_ADD_SCALAR_BF16,
    ACTION_MULTIPLY_SCALAR_BF16,

    /* These load, combine and store a value that is the same throughout a row. Such an input's slot
     * holds just one float. */
    ACTION_LOAD_FOR_ROW,
    ACTION_COMBINE_FOR_ROW,
    ACTION_STORE_FOR_ROW,
    ACTION_NORMALISE_ROW /* This is FUNCTION_NORMALISE, if all its further inputs are such values.
                          */
} ChainAction;

/* This is one turn of the interpreter's loop. */
typedef struct __attribute__((aligned(8))) {
    uint8_t action, function;
    uint8_t type;   /* This is the DType in which a function computes, or that of an output. */
    uint8_t scalar; /* The function's scalars start at this index. */
    uint8_t slot;
    uint8_t b, c; /* A function's further inputs are in these slots, as floats. */
    union {
        uint8_t output; /* This is an output's place among the operands. */
        uint8_t d;      /* A row function's further inputs are in `slot`, `b`, `c` and this. */
    };
} ChainTurn;

typedef struct {
    uint8_t slot;
    uint8_t element_bytes; /* This is 0 for an input that has one float for each row. */
    uint8_t is_reused;     /* Many threads read each of the input's elements. */
    uint8_t is_rolled;
} ChainLoad;

typedef struct {
    uint32_t loads; /* A bit is set for each input that is loaded. */
    uint32_t turns; /* The last turn is ACTION_END. */
    uint32_t units; /* A thread's slots take this many in all. */
    uint32_t sums;  /* So many turns add to a sum over columns. Their slots are the first. */
    uint8_t sum_turn[CHAIN_MAX_COLUMN_SUMS];
    ChainLoad load[CHAIN_MAX_INPUTS];
    ChainTurn turn[CHAIN_MAX_TURNS];
} ChainProgram;
