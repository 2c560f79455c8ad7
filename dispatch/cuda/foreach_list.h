/* These are the arguments of a chain that runs over a list of tensors. */
#pragma once

#include "kernels/chain/arguments.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    FOREACH_MAX_ROW_ELEMENTS = 1 << 28 /* A longer tensor is several rows. */
};

typedef struct ForeachRow {
    struct ForeachRow *next;
    int64_t elements;
    ChainArguments arguments;
} ForeachRow;

typedef struct {
    const ForeachRow *first;
    /* A list can take several launches, so it can fail when some are queued. This is set once one
     * is, and the call can then no longer be forwarded. */
    bool *has_begun;
} ForeachList;
