/* Each device has a table of the blocks that the framework's allocator has handed out. It is built
 * from the log of events, and answers for a point in that log. Any thread may call these functions.
 * No lock here is ever held during a call of the driver. */
#pragma once

#include "dispatch/window/events.h"
#include "rules/chain/value.h"

#include <stdbool.h>

/* A cursor is the point in the log that one reader has reached. Start it with a mark of 0. */
typedef struct {
    uint8_t device;
    uint64_t mark;
} BlockCursor;

/* Adds an event to the log. It runs under the allocator's lock, so it does little else. */
void blocks_note(Event event);

/* Moves the cursor on to a launch's mark. An older mark leaves it where it is. */
static inline void blocks_advance(BlockCursor *cursor, uint64_t mark) {
    if (mark > cursor->mark)
        cursor->mark = mark;
}

/* Returns the block that holds all these bytes. Its value is 0 if none is known to. */
ValueBlock blocks_find(const BlockCursor *cursor, const void *address, int64_t bytes);

/* Returns true only if the value, which holds this address, was surely freed before the cursor. */
bool blocks_is_freed(const BlockCursor *cursor, const void *address, ValueId value);
