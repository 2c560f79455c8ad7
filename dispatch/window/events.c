#include "dispatch/window/events.h"

_Alignas(64) _Atomic uint64_t events_count;
static Event ring[EVENTS_KEPT];

void events_append(Event event) {
    uint64_t number = atomic_load_explicit(&events_count, memory_order_relaxed);
    ring[number % EVENTS_KEPT] = event;
    atomic_store_explicit(&events_count, number + 1, memory_order_release);
}

Event events_read(uint64_t number) {
    return ring[number % EVENTS_KEPT];
}
