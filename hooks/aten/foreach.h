/* PyTorch's foreach ops launch multi_tensor_apply_kernel. Its first parameter lists the tensors,
 * and gives each block one chunk of one tensor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Says where an op's last argument comes from. */
typedef enum {
    FOREACH_TENSORS,       /* It is a list like the others. */
    FOREACH_SCALAR,        /* It is a number among the parameters. */
    FOREACH_SCALAR_LIST,   /* It is a number for each tensor. */
    FOREACH_DEVICE_SCALAR, /* It is one element on the device. A number for `alpha` follows. */
    FOREACH_IN_OPERATOR,   /* It is a number that the operator holds, as reciprocal holds its 1. */
} ForeachArgument;

/* Says what becomes of the launch's number. */
typedef enum {
    FOREACH_AS_S,        /* It is the function's s. */
    FOREACH_AS_MINUS_S,  /* Its negative is. */
    FOREACH_ADDED,       /* It is s, and t is 1. */
    FOREACH_SUBTRACTED,  /* It is s, and t is -1. */
    FOREACH_MUST_BE_ONE, /* The function has no place for any other number. */
} ForeachScalarUse;

/* These are byte offsets in the first parameter, which starts with the lists' addresses. */
typedef struct {
    uint16_t tensors, blocks; /* Its arrays have room for this many. */
    uint16_t elements, scalars, block_tensor, block_chunk;
    uint16_t bytes;
    uint8_t index_bytes; /* An entry of block_tensor has this size. */
} ForeachLayout;

typedef struct {
    ForeachLayout layout;
    uint8_t function;   /* This is a Function. */
    uint8_t type;       /* This is a DType. */
    uint8_t argument;   /* This is a ForeachArgument. */
    uint8_t scalar_use; /* This is a ForeachScalarUse. */
    uint8_t result;     /* The kernel writes this list. The inputs are the first lists. */
    uint8_t broadcast;  /* See ForeachStep. */
    /* With a value of 1, addcmul multiplies and adds in one rounding. */
    bool fuses_unit_product;
} ForeachTraits;

/* The parameters come in this order, but a kernel has only the numbers that it takes. */
enum {
    FOREACH_LISTS,
    FOREACH_FUNCTOR,
    FOREACH_OPERATOR,
    FOREACH_FIRST_NUMBER
};
