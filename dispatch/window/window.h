/* A window holds back a context's latest elementwise launches, so that they can run as chains. One
 * thread at a time works on it, with the context current. */
#pragma once

#include "dispatch/window/chains.h"
#include "dispatch/window/events.h"
#include "rules/op/foreach_step.h"

typedef struct Window Window;

/* Returns NULL without memory. */
Window *window_create(CudaContext *context);
void window_destroy(Window *window);

CudaContext *window_context(const Window *window);

/* Tells the window of the allocator's events before this mark. Every launch that the job made
 * before those events must have been given to the window, or issued. */
void window_advance(Window *window, uint64_t mark);

bool window_holds(const Window *window);

/* Says how long the window may hold its launches after the job's last call, which was
 * `quiet_ns` ago. Ask again when that time is over, because the answer can grow. */
int64_t window_patience_ns(const Window *window, int64_t quiet_ns);

/* Returns true if the policy and the device let this rule make chains. */
bool window_may_fuse(const Window *window, RuleId rule);

/* Finds the value in which each of the step's operands lies. Returns NULL if the step may be held,
 * and otherwise what keeps it out, in words for the report. */
const char *window_place(const Window *window, const Step *step, ValueId values[STEP_MAX_OPERANDS]);

/* Ends the window if it is full, or holds another stream's steps. */
CUresult window_make_room(Window *window, CUstream stream);

/* Takes a step that was placed, and for which room was made. Returns HELD_STEP_BYTES, in which the
 * caller must put the step's launch. */
Held *window_hold(Window *window, const Step *step, const ValueId *values);

/* Takes a foreach launch, ending the window first if it must. `room` gets `bytes` in which the
 * caller must put the launch, or NULL if the window has ended and the launch must run alone. */
CUresult window_hold_list(Window *window, CUstream stream, const ForeachStep *step, size_t bytes,
                          Held **room);

/* Issues all that is held, and returns the error of a launch that failed. The report counts `cause`
 * as what ended a chain. */
CUresult window_end(Window *window, const char *cause);

/* Ends the window for anything but a launch. */
CUresult window_flush(Window *window);
