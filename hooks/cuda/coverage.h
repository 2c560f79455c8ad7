/* Watches for code that could reach the driver without passing a thunk. If there is any, the queue
 * is refused. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

extern atomic_uint coverage_loads;
extern _Thread_local unsigned coverage_loads_reviewed;

void coverage_review_now(void);

/* Call this before anything is queued. Each thread reviews the libraries again after a load. */
static inline void coverage_review(void) {
    if (atomic_load_explicit(&coverage_loads, memory_order_relaxed) != coverage_loads_reviewed)
        coverage_review_now();
}

/* A queued launch goes straight to the driver, and would pass over another library's hook. These
 * check the function that a launch was forwarded to. */
void coverage_check_driver(const void *function);
void coverage_check_runtime(const void *function);

static inline bool coverage_is_driver_name(const char *name) {
    return name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

bool coverage_is_in_driver(const void *function);
bool coverage_driver_exports(const char *name);
