/* A foreach launch applies one function to each tensor of a list. A long list takes several
 * launches, and a tensor can begin in one and go on in the next, so a launch covers pieces. */
#pragma once

#include "rules/op/step.h"

enum {
    FOREACH_MAX_PIECES = 770 /* PyTorch's largest launch names this many tensors. */
};

/* Operand 0 is the output, and the function's inputs follow in order. All have the formula's
 * compute type, and are contiguous. */
typedef struct {
    Formula formula;
    char *base[FUNCTION_MAX_OPERANDS]; /* The whole tensors start here. */
    int64_t elements;                  /* Each whole tensor has this many. */
    int64_t first, end;                /* The launch covers these elements. */
} ForeachPiece;

typedef struct {
    uint8_t operands;
    uint8_t broadcast; /* This has a bit for each operand that is one element, used for all. */
    uint8_t variant;   /* See Step. */
    int count;
    ForeachPiece piece[FOREACH_MAX_PIECES];
} ForeachStep;
