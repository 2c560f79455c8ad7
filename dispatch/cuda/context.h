/* For each CUDA context, Shunt keeps the device's description and the loaded kernels. */
#pragma once

#include "dispatch/cuda/driver.h"
#include "kernels/catalog.h"
#include "rules/decline.h"
#include "rules/device/device.h"

#include <pthread.h>
#include <stdatomic.h>

typedef enum {
    KERNELS_UNLOADED,
    KERNELS_LOADED,
    KERNELS_REFUSED
} KernelState;

/* This is never freed. A destroyed context takes its modules with it, and its id is not used
 * again. */
typedef struct CudaContext {
    struct CudaContext *next;
    unsigned long long id;
    CUdevice ordinal;
    char model[64];       /* An example is "NVIDIA H100 80GB HBM3". */
    const Device *device; /* All contexts on the same kind of GPU share one address. */
    pthread_mutex_t lock; /* This is held while the kernels load, and while scratch is set up. */
    struct SlabPool *_Atomic scratch;
    _Atomic KernelState kernels;
    _Atomic KernelState clock; /* The clock's kernels can be loaded without the others. */
    /* This is set when the kernels load. Kernels built for a compute capability under 9.0, as those
     * from the PTX are, trap at a TMA instruction and do not wait for earlier work, however new the
     * GPU is. */
    bool has_hopper_code;
    CUfunction function[KERNEL_COUNT];
} CudaContext;

/* Says where work is queued. The per-thread stream is CU_STREAM_PER_THREAD here, never 0. */
typedef struct {
    CudaContext *context;
    CUstream stream;
    /* If this is set, Shunt's kernels read the word on the device, and do nothing if it is 0. */
    const uint32_t *permit;
} CudaQueue;

/* Returns the calling thread's current context, or NULL. */
CudaContext *cuda_context_current(void);

/* Returns the context that this thread used last, without asking the driver. If there is none, it
 * returns the current one. */
CudaContext *cuda_context_recent(void);

/* Ask this after the job has destroyed a context. `destroyed` is NULL if it has reset or released a
 * primary one. */
bool cuda_context_has_ended(CUcontext handle, unsigned long long id, CUcontext destroyed);

/* Returns true if the stream belongs to the current context. Work can be launched on another's. */
bool cuda_context_owns(CUstream stream);
