/* Serves the launches that come out of a queue. One that is steps or a bystander waits in the
 * window, and any other ends the window and runs alone. */
#include "dispatch/ledger.h"
#include "hooks/cuda/intercept.h"
#include "hooks/cuda/trials.h"

typedef struct {
    Held held;
    KnownKernel *kernel;
    _Alignas(HELD_ALIGNMENT) Launch launch; /* This is a copy, whose other parts follow. */
} HeldLaunch;

static bool is_observing(void) {
    Policy policy = dispatch_policy();
    return policy.mode == MODE_OBSERVE;
}

static CUresult run_alone(KnownKernel *kernel, const Launch *launch) {
    profiler_resume(&launch->tag);
    bool is_done = launch_intercept(kernel, launch) || is_observing();
    CUresult result = is_done ? CUDA_SUCCESS : launch_forward(launch);
    profiler_leave(&launch->tag);
    stopwatch_replace_by_plans(launch->lap);
    return result;
}

static CUresult run_held_alone(const Held *held) {
    return run_alone(((const HeldLaunch *)held)->kernel, &((const HeldLaunch *)held)->launch);
}

static CUresult forward_held(const Held *held) {
    return launch_forward(&((const HeldLaunch *)held)->launch);
}

static void hold(KnownKernel *kernel, const Launch *launch, Held *room) {
    HeldLaunch *copy = (HeldLaunch *)room;
    copy->held = (Held){run_held_alone, forward_held, launch->tag, launch->lap};
    copy->kernel = kernel;
    launch_copy(launch, &copy->launch);
}

static size_t held_bytes(const Launch *launch) {
    return offsetof(HeldLaunch, launch) + launch_copy_bytes(launch);
}

/* In a chain a sum has the vendor's order, so it must have that order alone too. */
__attribute__((noinline)) static bool
keeps_order_alone(const KnownKernel *kernel, const Launch *launch, const Window *window) {
    Op op;
    CudaCall call;
    return aten_decode(&kernel->aten, launch, window_context(window)->device, &op, &call) ||
           dispatch_keeps_bits(&op);
}

static bool is_steps(const KnownKernel *kernel, const Launch *launch, const Window *window,
                     Steps *steps) {
    const AtenFamily *family = kernel->aten.family;
    return (family->decode_step || family->decode_steps) &&
           window_may_fuse(window, family->fused_by) &&
           !aten_decode_steps(&kernel->aten, launch, steps) &&
           held_bytes(launch) <= HELD_STEP_BYTES &&
           (!function_is_column_sum(steps->step->formula.function) ||
            keeps_order_alone(kernel, launch, window));
}

static bool hold_as_bystander(KnownKernel *kernel, const Launch *launch, Window *window) {
    AtenBystanderLister *list = kernel->aten.family->list_bystander;
    Bystander bystander;
    Held *room = list && held_bytes(launch) <= HELD_STEP_BYTES && list(launch, &bystander)
                     ? window_hold_bystander(window, launch->stream, &bystander)
                     : NULL;
    if (room)
        hold(kernel, launch, room);
    return room;
}

/* Nothing is tried in mode observe, which counts the chains that passed kernels would make. */
static bool has_passed(const KnownKernel *kernel, uint8_t variant) {
    return probation_is_over(kernel->probation, variant) || is_observing() ||
           probation_review(kernel->probation, variant);
}

static const char on_probation[] = "a kernel that is still on probation";

static CUresult issue_steps(KnownKernel *kernel, const Launch *launch, const Steps *steps,
                            Window *window) {
    StepValues values[LAUNCH_MAX_STEPS];
    const char *obstacle = window_place(window, steps, values);
    if (!obstacle && has_passed(kernel, steps->step->variant)) {
        CUresult failure = window_make_room(window, launch->stream);
        if (!failure)
            hold(kernel, launch, window_hold(window, steps, values));
        return failure;
    }
    const char *cause = obstacle ? obstacle : on_probation;
    if (!window_holds(window))
        ledger_count_chain_end(cause);
    CUresult failure = window_end(window, cause);
    if (failure || (!obstacle && trial_of_steps(kernel, launch, steps, window_context(window))))
        return failure;
    return run_alone(kernel, launch);
}

static CUresult issue_alone(KnownKernel *kernel, const Launch *launch, Window *window) {
    CUresult failure = window_end(window, kernel->name);
    return failure ? failure : run_alone(kernel, launch);
}

/* This is out of line because a list takes much of the stack. */
__attribute__((noinline)) static CUresult issue_list(KnownKernel *kernel, const Launch *launch,
                                                     Window *window) {
    ForeachStep step;
    if (kernel->aten.family->decode_list(&kernel->aten.traits, launch, &step))
        return issue_alone(kernel, launch, window);
    if (!has_passed(kernel, step.variant)) {
        CUresult failure = window_end(window, on_probation);
        if (failure || trial_of_list(kernel, launch, &step, window_context(window)))
            return failure;
        return run_alone(kernel, launch);
    }
    Held *room;
    CUresult failure = window_hold_list(window, launch->stream, &step, held_bytes(launch), &room);
    if (room)
        hold(kernel, launch, room);
    return room || failure ? failure : run_alone(kernel, launch);
}

CUresult launch_issue(KnownKernel *kernel, const Launch *launch, Window *window) {
    Steps steps;
    if (kernel->decline || launch->attribute_count)
        return issue_alone(kernel, launch, window);
    if (kernel->aten.family->decode_list && window_may_fuse(window, RULE_FUSE_FOREACH))
        return issue_list(kernel, launch, window);
    if (is_steps(kernel, launch, window, &steps))
        return issue_steps(kernel, launch, &steps, window);
    return hold_as_bystander(kernel, launch, window) ? CUDA_SUCCESS
                                                     : issue_alone(kernel, launch, window);
}
