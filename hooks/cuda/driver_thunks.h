/* Every function of the driver is reached through a thunk, which needs no prototype. The first
 * thunks are exported under the driver's names, for callers that link libcuda. The others are
 * handed to callers that look a function up. */
#pragma once

#include "hooks/thunk.h"

#include <stdbool.h>
#include <stdint.h>

enum {
#define X(name) +1 /* NOLINT(bugprone-macro-parentheses): terms of a sum */
    DRIVER_NAMES = 0
#include "hooks/cuda/driver_names.inc"
        ,
#undef X
    DRIVER_THUNK_BYTES = 16
};

#define DRIVER_SPARE_THUNKS 4096

/* These are sorted. */
extern const char *const driver_names[DRIVER_NAMES];
bool driver_name_is_known(const char *name);

extern const char driver_thunks[] __attribute__((visibility("hidden")));

static inline void *driver_thunk(int index) {
    return (void *)(driver_thunks + (intptr_t)index * DRIVER_THUNK_BYTES);
}

/* The thunk jumps to `function`. If that is NULL, the call has been served and returns `result`. */
typedef struct {
    void *function;
    uintptr_t result;
} ThunkExit;

/* Every thunk calls this with its own index. */
ThunkExit driver_enter(const ThunkFrame *frame, int index);
