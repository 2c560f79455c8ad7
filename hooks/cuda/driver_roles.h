/* A role says how a function of the driver stands to the queue, and which hook serves it. */
#pragma once

#include "dispatch/queue/barrier.h"
#include "hooks/cuda/driver_hooks.h"

/* Says which proofs lapse when the function is called (dispatch/queue/proofs.h). */
typedef enum {
    FORGETS_NOTHING,
    FORGETS_MEMORY,
    FORGETS_ALL
} Forgets;

typedef struct {
    const char *name; /* The row also stands for this name with _ptsz or _ptds. */
    DriverHook *hook;
    bool is_barrier;
    Reach reach;
    Forgets forgets;
    int stream_argument; /* This is used with REACH_STREAM. */
    bool hides_failure;  /* The call is made even after a queued call has failed. */
    bool waits;          /* The job makes this call to wait for the device. */
} DriverRole;

/* Never returns NULL: a function that has no row is a barrier. `name` is an exported name. */
const DriverRole *driver_role_of(const char *name);

/* Returns true if stream 0 means the per-thread stream to this function. */
bool driver_name_is_per_thread(const char *name);

/* This is the role of a function that has no name, in a private table. */
extern const DriverRole driver_private_role;

/* Returns what to hand out in place of the function: a thunk, or the function itself if it needs
 * none. */
void *driver_wrap(void *function, const DriverRole *role, bool per_thread);
