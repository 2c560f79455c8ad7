#include "dispatch/cuda/context.h"

#include "dispatch/notes.h"
#include "dispatch/settings/settings.h"

#include <stdlib.h>
#include <string.h>

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static CudaContext *list;
static _Thread_local CudaContext *last;

static bool attribute(const CudaContext *context, CUdevice_attribute which, int *value) {
    return driver.cuDeviceGetAttribute(value, which, context->ordinal) == CUDA_SUCCESS;
}

static bool describe(CudaContext *context, Device *device) {
    int major;
    int minor;
    int sm_count;
    if (driver.cuCtxGetDevice(&context->ordinal) ||
        driver.cuDeviceGetName(context->model, sizeof context->model - 1, context->ordinal) ||
        !attribute(context, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major) ||
        !attribute(context, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor) ||
        !attribute(context, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &sm_count))
        return false;
    int capability = major * 10 + minor;
    *device = *device_for_cuda(capability, context->model);
    if (device->compute_capability != capability)
        device->measured = 0;
    device->compute_capability = capability;
    device->sm_count = sm_count;
    if (settings.min_bytes >= 0)
        device->min_bytes = settings.min_bytes;
    return true;
}

static CudaContext *create(unsigned long long id) {
    struct {
        CudaContext context;
        Device device;
    } *both = malloc(sizeof *both);
    if (!both)
        return NULL;
    CudaContext *context = &both->context;
    *context = (CudaContext){
        .next = list, .id = id, .device = &both->device, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!describe(context, &both->device)) {
        free(both);
        return NULL;
    }
    for (const CudaContext *other = list; other; other = other->next)
        if (!strcmp(other->model, context->model) &&
            other->device->sm_count == both->device.sm_count)
            context->device = other->device;
    notes_set_device(context->model);
    return list = context;
}

/* A new thread has no context yet, and compute-sanitizer reports a question about its id as an
 * error. */
static bool has_context(void) {
    CUcontext handle;
    return driver_load() && !driver.cuCtxGetCurrent(&handle) && handle;
}

CudaContext *cuda_context_current(void) {
    unsigned long long id;
    if ((!last && !has_context()) || driver.cuCtxGetId(NULL, &id))
        return NULL;
    if (last && last->id == id)
        return last;
    pthread_mutex_lock(&list_lock);
    CudaContext *context = list;
    while (context && context->id != id)
        context = context->next;
    last = context ? context : create(id);
    pthread_mutex_unlock(&list_lock);
    return last;
}

CudaContext *cuda_context_recent(void) {
    return last ? last : cuda_context_current();
}

/* A primary context keeps its handle when it ends, and starts again under a new id. */
bool cuda_context_has_ended(CUcontext handle, unsigned long long id, CUcontext destroyed) {
    unsigned long long id_now;
    if (destroyed)
        return handle == destroyed;
    CUresult result = driver.cuCtxGetId(handle, &id_now);
    return result ? result == CUDA_ERROR_CONTEXT_IS_DESTROYED : id_now != id;
}

bool cuda_context_owns(CUstream stream) {
    CUcontext current;
    CUcontext owner;
    return !driver.cuCtxGetCurrent(&current) && !driver.cuStreamGetCtx(stream, &owner) &&
           owner == current;
}
