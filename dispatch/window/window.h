/* A window holds back a context's latest launches, so that they can run as chains. One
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

/* Finds the values in which the steps' operands lie. Returns NULL if their launch may be held, and
 * otherwise what keeps it out, in words for the report. */
const char *window_place(const Window *window, const Steps *steps, StepValues *values);

/* Ends the window if it has no room for a launch, or holds another stream's. */
CUresult window_make_room(Window *window, CUstream stream);

/* Takes steps that were placed, and for which room was made. Returns HELD_STEP_BYTES, in which the
 * caller must put their launch. */
Held *window_hold(Window *window, const Steps *steps, const StepValues *values);

/* Takes a bystander, so that the steps before and after it can still be one chain. Returns
 * HELD_STEP_BYTES for its launch, or NULL if it is to end the window like any other launch. */
Held *window_hold_bystander(Window *window, CUstream stream, const Bystander *bystander);

/* Takes a foreach launch, ending the window first if it must. `room` gets `bytes` in which the
 * caller must put the launch, or NULL if the window has ended and the launch must run alone. */
CUresult window_hold_list(Window *window, CUstream stream, const ForeachStep *step, size_t bytes,
                          Held **room);

/* Issues all that is held, and returns the error of a launch that failed. The report counts `cause`
 * as what ended a chain. */
CUresult window_end(Window *window, const char *cause);

/* Ends the window for anything but a launch. */
CUresult window_flush(Window *window);
