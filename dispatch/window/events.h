/* The framework's allocator reports each block that it hands out or takes back. These events are
 * numbered in one log, for all devices. A launch carries a mark, which is the number of events that
 * came before it, so that a later reader can put the two in order. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
    EVENTS_KEPT = 1 << 14 /* The log holds this many of the latest events. */
};

typedef struct {
    uintptr_t address;
    int64_t bytes : 56; /* This is negative for a free. */
    uint64_t device : 8;
} Event;

extern _Atomic uint64_t events_count;

static inline uint64_t events_mark(void) {
    return atomic_load_explicit(&events_count, memory_order_acquire);
}

/* One thread at a time may call this. It overwrites the event that is EVENTS_KEPT older. */
void events_append(Event event);

/* `number` counts from 0, and must be below a mark that the caller has seen. */
Event events_read(uint64_t number);
