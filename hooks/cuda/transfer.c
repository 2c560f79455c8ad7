#include "hooks/cuda/transfer.h"

#include "hooks/cuda/driver_hooks.h"

enum {
    TARGET,
    SOURCE,
    BYTES,
    STREAM
};

typedef struct {
    Held held;
    Transfer transfer;
} HeldTransfer;

_Static_assert(sizeof(HeldTransfer) <= HELD_STEP_BYTES, "a transfer fits a window's room");

static CUresult forward(const Transfer *transfer) {
    return transfer->has_run ? CUDA_SUCCESS : driver_forward(&transfer->call);
}

static CUresult forward_held(const Held *held) {
    return forward(&((const HeldTransfer *)held)->transfer);
}

LapId transfer_begin_lap(const DriverCall *copy) {
    return stopwatch_begin(driver_call_stream(copy, DRIVER_ARGUMENT(copy, STREAM, CUstream)),
                           "cuMemcpyDtoD");
}

static CUresult forward_copy(const Transfer *copy) {
    LapId lap = copy->has_run ? 0 : transfer_begin_lap(&copy->call);
    CUresult result = forward(copy);
    stopwatch_end(lap);
    return result;
}

static CUresult forward_held_copy(const Held *held) {
    return forward_copy(&((const HeldTransfer *)held)->transfer);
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

CUresult transfer_issue_alone(const void *transfer, Window *window) {
    CUresult failure = window_flush(window);
    return failure ? failure : forward(transfer);
}

/* PyTorch clears a few counters before a large sum, in the middle of what could be one chain. */
CUresult transfer_issue_byte_fill(const void *fill, Window *window) {
    const Transfer *transfer = fill;
    const DriverCall *call = &transfer->call;
    size_t bytes = DRIVER_ARGUMENT(call, BYTES, size_t);
    Bystander bystander = {.written = {DRIVER_ARGUMENT(call, TARGET, char *)}, (int64_t)bytes};
    CUstream stream = driver_call_stream(call, DRIVER_ARGUMENT(call, STREAM, CUstream));
    Held *room = bytes <= INT32_MAX ? window_hold_bystander(window, stream, &bystander) : NULL;
    if (!room)
        return transfer_issue_alone(transfer, window);
    *(HeldTransfer *)room = (HeldTransfer){{forward_held, forward_held}, *transfer};
    return CUDA_SUCCESS;
}

CUresult transfer_issue_copy(const void *copy, Window *window) {
    const Transfer *transfer = copy;
    const DriverCall *call = &transfer->call;
    Steps steps;
    StepValues values;
    steps.count = 1;
    if (!window_may_fuse(window, RULE_FUSE_MAP) || !read_step(call, steps.step) ||
        window_place(window, &steps, &values)) {
        CUresult failure = window_flush(window);
        return failure ? failure : forward_copy(transfer);
    }
    CUstream stream = driver_call_stream(call, DRIVER_ARGUMENT(call, STREAM, CUstream));
    CUresult failure = window_make_room(window, stream);
    if (!failure)
        *(HeldTransfer *)window_hold(window, &steps, &values) =
            (HeldTransfer){{forward_held_copy, forward_held_copy, .lap = transfer->lap}, *transfer};
    return failure;
}
