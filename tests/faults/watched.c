/* Lets a CUPTI subscriber ask, at each call of the driver, whether that call came through Shunt. */
#include "dispatch/cuda/profiler.h"
#include "dispatch/queue/barrier.h"
#include "hooks/cuda/driver_thunks.h"
#include "hooks/cuda/launch_path.h"

static _Thread_local int depth;
static _Thread_local bool has_passed_thunk;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(driver_enter) __real_driver_enter, __wrap_driver_enter;
__typeof__(launch_take) __real_launch_take, __wrap_launch_take;
__typeof__(profiler_begin_activity) __wrap_profiler_begin_activity;

ThunkExit __wrap_driver_enter(const ThunkFrame *frame, int index) {
    depth++;
    ThunkExit exit = __real_driver_enter(frame, index);
    depth--;
    has_passed_thunk = exit.function;
    return exit;
}

bool __wrap_launch_take(const Launch *launch, Forwarding *forwarding) {
    depth++;
    bool is_taken = __real_launch_take(launch, forwarding);
    depth--;
    return is_taken;
}

/* The subscriber is no profiler, so the launcher stays in use. */
void __wrap_profiler_begin_activity(unsigned kind, ProfilerPush *push, ProfilerPop *pop) {
    (void)kind, (void)push, (void)pop;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

__attribute__((visibility("default"))) int shunt_test_in_hook(void) {
    bool has_passed = has_passed_thunk;
    has_passed_thunk = false;
    return has_passed || depth || queue_is_bypassed;
}
