/* Every entry point describes its kernel launch in this one form. */
#pragma once

#include "dispatch/cuda/driver.h"
#include "dispatch/cuda/profiler.h"
#include "dispatch/cuda/stopwatch.h"

#include <vector_types.h>

enum {
    LAUNCH_MAX_PARAMETERS = 96,
    LAUNCH_MAX_ATTRIBUTES = 8
};

typedef struct {
    const void *handle;  /* This is a host stub, a cudaKernel_t or a CUfunction. */
    const void *caller;  /* The hooked call returns to this address. */
    const void *runtime; /* This is the runtime's real entry point, or NULL at a driver's hook. */
    dim3 grid, block;
    void **arguments;
    CUstream stream; /* The per-thread stream is CU_STREAM_PER_THREAD here, never 0. */
    size_t shared_bytes;
    const CUlaunchAttribute *attributes;
    unsigned attribute_count;
    /* The driver also takes all parameters packed in one buffer, which is then the one argument. */
    bool is_packed;

    /* The fields below are filled in for a launch that is queued. */
    int parameter_count;
    const uint16_t *parameter_bytes;
    CUfunction function;
    ProfilerTag tag;
    const char *name; /* With a name, launch_forward times the launch for the profile. */
    LapId lap;        /* An observed launch has been timed already. */
} Launch;

/* The runtime gives a thread its context during the thread's first launch, which may be the first
 * of a backward pass. This does so beforehand. Returns false if the thread had one, or gets none.
 */
bool launch_bind_context(const Launch *launch);

/* Returns the CUfunction or CUkernel by which the driver knows the kernel, or NULL. */
void *launch_driver_handle(const Launch *launch);

/* Makes the launch through the driver, where no hook sees it. */
CUresult launch_forward(const Launch *launch);

static inline bool launch_as_given(const Launch *launch) {
    return launch_forward(launch) == CUDA_SUCCESS;
}

/* Returns the size of a copy that owns its parameters and attributes, or 0 if an argument is
 * missing. */
size_t launch_copy_bytes(const Launch *launch);

/* Makes that copy at `to`, which is aligned to 64 bytes. */
Launch *launch_copy(const Launch *launch, void *to);
