/* When the job runs out of device memory, Shunt gives its scratch back. These hooks sit below the
 * runtime, so the runtime never sees the first failure and keeps no error for cudaGetLastError. */
#include "dispatch/cuda/scratch/pool.h"
#include "dispatch/queue/barrier.h"
#include "dispatch/queue/queue.h"
#include "hooks/cuda/driver_hooks.h"

CUresult driver_allocate(DriverCall *call) {
    CUresult result = driver_forward(call);
    if (result != CUDA_ERROR_OUT_OF_MEMORY)
        return result;
    /* A queued sum would take the scratch again at once. */
    queue_barrier(REACH_NOTHING, NULL);
    return scratch_give_back() ? driver_forward(call) : result;
}

/* Scratch counts as free, so that a job which sizes itself by free memory decides as it would
 * without Shunt. */
CUresult driver_report_memory(DriverCall *call) {
    size_t *free_bytes = DRIVER_ARGUMENT(call, 0, size_t *);
    CUresult result = driver_forward(call);
    if (!result && free_bytes)
        *free_bytes += scratch_bytes_held();
    return result;
}

static CUresult end_context(const DriverCall *call, CUcontext context) {
    CUresult result = driver_forward(call);
    if (!result) {
        queue_drop_ended(context);
        scratch_drop_ended(context);
    }
    return result;
}

CUresult driver_destroy_context(DriverCall *call) {
    return end_context(call, DRIVER_ARGUMENT(call, 0, CUcontext));
}

CUresult driver_destroy_green_context(DriverCall *call) {
    CUcontext context = NULL;
    if (driver_load())
        driver.cuCtxFromGreenCtx(&context, DRIVER_ARGUMENT(call, 0, CUgreenCtx));
    return end_context(call, context);
}

CUresult driver_end_primary_context(DriverCall *call) {
    return end_context(call, NULL);
}
