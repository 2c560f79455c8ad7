/* Every kernel launch takes this one path, from the runtime's hook or from the driver's. It is
 * queued if the driver cannot refuse it. Otherwise it is served at once, after a barrier. */
#pragma once

#include "dispatch/dispatch.h"
#include "hooks/cuda/launch_site.h"

/* Launches mark the training steps, which are followed even in mode off if it may come back on. */
static inline bool launch_is_wanted(void) {
    return !dispatch_is_off() ||
           atomic_load_explicit(&steps_watched_while_off, memory_order_relaxed);
}

/* Follows a launch that its hook forwards. */
typedef struct {
    const Launch *launch;
    LaunchSite *site_to_prove; /* This may be NULL. */
    LapId lap;
    /* The driver's hook fills these in. */
    CUfunction function;
    const void *driver_function;
} Forwarding;

/* This is set while a launch is on its way from the runtime's hook to the driver's. */
extern _Thread_local Forwarding *launch_forwarding;

/* Counts the launch. Returns true if it is queued or done. Otherwise the hook forwards it, and then
 * calls launch_end_forwarding. */
bool launch_take(const Launch *launch, Forwarding *forwarding);
void launch_end_forwarding(const Forwarding *forwarding, bool succeeded);
