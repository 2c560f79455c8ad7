#include "dispatch/window/block_table.h"

#include "shim/hash.h"

#include <stdbool.h>
#include <stdlib.h>

enum {
    LEAST_CAPACITY = 8192
};

static uint64_t key_of(uintptr_t cell, int size_class) {
    return (cell + 1) << BLOCK_CLASS_BITS | (uint64_t)size_class;
}

/* Returns the key's slot, or the unused one where it belongs. */
static Block *slot_of(const BlockTable *table, uint64_t key) {
    for (size_t index = hash_bytes(&key, sizeof key);; index++) {
        Block *slot = &table->slots[index & (table->capacity - 1)];
        if (!slot->key || slot->key == key)
            return slot;
    }
}

/* A freed block keeps its slot, since its address is likely to come back. Only this drops it. */
static bool rebuild(BlockTable *table) {
    BlockTable next = {.capacity = LEAST_CAPACITY, .classes = table->classes};
    for (size_t i = 0; i < table->capacity; i++)
        next.used += table->slots[i].value != 0;
    while (next.capacity < 4 * next.used)
        next.capacity *= 2;
    if (!(next.slots = calloc(next.capacity, sizeof(Block))))
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].value)
            *slot_of(&next, table->slots[i].key) = table->slots[i];
    free(table->slots);
    *table = next;
    return true;
}

void block_table_add(BlockTable *table, uintptr_t begin, int64_t bytes, ValueId value) {
    if (2 * table->used >= table->capacity && !rebuild(table))
        return;
    int size_class = block_class(bytes);
    uint64_t key = key_of(begin >> size_class, size_class);
    Block *slot = slot_of(table, key);
    table->used += !slot->key;
    table->classes |= (uint64_t)1 << size_class;
    *slot = (Block){key, begin, begin + (uintptr_t)bytes, value};
}

/* A block that holds the address begins less than two of its class's sizes before it. */
Block *block_table_find_in(const BlockTable *table, uintptr_t address, int size_class) {
    uintptr_t cell = address >> size_class;
    for (uintptr_t back = 0; back <= 2 && back <= cell; back++) {
        Block *slot = slot_of(table, key_of(cell - back, size_class));
        if (slot->value && slot->begin <= address && address < slot->end)
            return slot;
    }
    return NULL;
}

Block *block_table_find(const BlockTable *table, uintptr_t address, int least_class) {
    Block *block = NULL;
    for (uint64_t classes = table->classes >> least_class << least_class; classes && !block;
         classes &= classes - 1)
        block = block_table_find_in(table, address, __builtin_ctzll(classes));
    return block;
}
