/* A window holds back a context's latest elementwise launches, so that they can run as chains. One
 * thread at a time works on it, with the context current. */
#pragma once

#include "dispatch/cuda/context.h"
#include "dispatch/window/events.h"

typedef struct Window Window;

/* Returns NULL without memory. */
Window *window_create(CudaContext *context);
void window_destroy(Window *window);

/* Tells the window of the allocator's events before this mark. Every launch that the job made
 * before those events must have been given to the window, or issued. */
void window_advance(Window *window, uint64_t mark);

bool window_holds(const Window *window);

/* Says how long the window may hold its launches after the job's last call. */
int64_t window_patience_ns(const Window *window);

/* Issues all that is held, and returns the first failure of a forwarded launch. */
CUresult window_flush(Window *window);
