#include "hooks/cuda/copy_step.h"

#include "hooks/cuda/driver_hooks.h"

enum {
    TARGET,
    SOURCE,
    BYTES,
    STREAM
};

typedef struct {
    Held held;
    DriverCall call;
} HeldCopy;

static CUresult forward_held(const Held *held) {
    return driver_forward(&((const HeldCopy *)held)->call);
}

/* The copy is read as one of f32, until a neighbour in the window gives it a type. */
static bool read_step(const DriverCall *call, Step *step) {
    size_t bytes = DRIVER_ARGUMENT(call, BYTES, size_t);
    if (!bytes || bytes > INT32_MAX || bytes % sizeof(float))
        return false;
    uint32_t words = (uint32_t)(bytes / sizeof(float));
    *step = (Step){
        {FUNCTION_COPY, DTYPE_F32},
        .operands = 2,
        .type = {DTYPE_F32, DTYPE_F32},
        .base = {DRIVER_ARGUMENT(call, TARGET, char *), DRIVER_ARGUMENT(call, SOURCE, char *)},
        .elements = (int32_t)words,
        .rank = 1,
        .axis = {{words, {1, 1}}}};
    return true;
}

CUresult copy_issue(const void *copy, Window *window) {
    const DriverCall *call = copy;
    Step step;
    ValueId values[STEP_MAX_OPERANDS];
    if (!window_may_fuse(window, RULE_FUSE_MAP) || !read_step(call, &step) ||
        window_place(window, &step, values)) {
        CUresult failure = window_flush(window);
        return failure ? failure : driver_forward(call);
    }
    CUstream stream = driver_call_stream(call, DRIVER_ARGUMENT(call, STREAM, CUstream));
    CUresult failure = window_make_room(window, stream);
    if (!failure)
        *(HeldCopy *)window_hold(window, &step, values) =
            (HeldCopy){{forward_held, forward_held}, *call};
    return failure;
}
