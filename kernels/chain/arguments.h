/* These are the bounds of a chain, and the part of its launch that changes from call to call. */
#pragma once

enum {
    CHAIN_MAX_INPUTS = 8,
    CHAIN_MAX_OUTPUTS = 8,
    /* In a table of operands, input i is at place i, and output i at CHAIN_FIRST_OUTPUT + i. */
    CHAIN_FIRST_OUTPUT = CHAIN_MAX_INPUTS,
    CHAIN_MAX_OPERANDS = CHAIN_MAX_INPUTS + CHAIN_MAX_OUTPUTS,
    CHAIN_MAX_INSTRUCTIONS = 32,
    CHAIN_MAX_SCALARS = 2 * CHAIN_MAX_INSTRUCTIONS,
    CHAIN_MAX_RANK = 8,
    CHAIN_VECTOR_BYTES = 16
};

typedef struct {
    char *base[CHAIN_MAX_OPERANDS];
    /* Each instruction in turn has as many of these as its function takes. */
    float scalar[CHAIN_MAX_SCALARS];
} ChainArguments;
