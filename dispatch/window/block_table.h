/* Finds the block around an address. A job's thread may do this for every allocation, with cold
 * caches, so it is a flat hash table, in which the usual search reads one cache line.
 *
 * A block of class c has from 2^c to under 2^(c+1) bytes. Its key is c and its address over 2^c,
 * which no other block can share without overlapping it. */
#pragma once

#include "rules/chain/value.h"

#include <stddef.h>

typedef struct {
    uint64_t key; /* This is 0 in a slot that was never used. */
    uintptr_t begin, end;
    ValueId value; /* This is 0 once the block is freed. */
} Block;

/* An empty table is all zeros. */
typedef struct {
    Block *slots;
    size_t capacity, used;
    uint64_t classes; /* A bit is set for each class that has occurred. */
} BlockTable;

enum {
    BLOCK_CLASS_BITS = 6
};

static inline int block_class(int64_t bytes) {
    return 63 - __builtin_clzll((uint64_t)bytes);
}

/* Without memory the block stays unknown, and so nothing that uses it is fused. */
void block_table_add(BlockTable *table, uintptr_t begin, int64_t bytes, ValueId value);

/* Each returns the live block that holds this address, or NULL. The first looks in one class, and
 * the second in those from `least_class` up. */
Block *block_table_find_in(const BlockTable *table, uintptr_t address, int size_class);
Block *block_table_find(const BlockTable *table, uintptr_t address, int least_class);
