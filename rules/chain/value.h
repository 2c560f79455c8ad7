/* A value is one allocation of a block of memory. It is not an address, because the allocator hands
 * a freed address out again at once. */
#pragma once

#include <stdint.h>

/* No two allocations in a process have the same id, and none has 0. */
typedef uint64_t ValueId;

typedef struct {
    uintptr_t begin, end;
    ValueId value;
} ValueBlock;
