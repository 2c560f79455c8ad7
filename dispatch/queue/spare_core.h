/* Tells whether a launcher has a core to spin on. Without one it would take time from the job: if
 * the job is pinned to one core, has used its CPU quota, or shares its cores with busy processes.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

extern atomic_bool spare_core_is_missing;

static inline bool spare_core_exists(void) {
    return !atomic_load_explicit(&spare_core_is_missing, memory_order_relaxed);
}

/* Looks at the cores that the calling thread may use, which a launcher inherits, and at the CPU
 * quota. */
void spare_core_count(void);

/* Spins until `is_done` returns true. Returns false if the time is up first, or if the core turns
 * out not to be spare. */
bool spare_core_spin(bool (*is_done)(const void *context), const void *context, int64_t most_ns);

/* Lets launchers try again, once they have stood back for long enough. Returns the time of
 * the next review, or INT64_MAX. */
int64_t spare_core_review(void);
