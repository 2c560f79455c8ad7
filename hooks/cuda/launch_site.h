/* A site is a kernel with a context, a stream, a block, shared memory and attributes: all that the
 * driver could refuse in a launch, apart from the grid. Each thread remembers its own sites, and
 * which of them the driver has accepted. */
#pragma once

#include "dispatch/ledger.h"
#include "dispatch/queue/queue.h"
#include "dispatch/rollout/steps.h"
#include "hooks/cuda/kernel_table.h"

typedef enum {
    SITE_UNTRIED,
    SITE_PROVED,
    SITE_NEVER_QUEUED
} SiteState;

typedef struct {
    KnownKernel *kernel;
    CudaContext *context;
    uint32_t generation; /* All the rest is valid in this generation of the kernel's subject. */
    ProofSubject subject;
    bool is_decoded;
    bool has_own_op;            /* Alone it is no map, so its rule need not be exact. */
    uint8_t vectors_per_thread; /* This is 0 unless a window may hold the kernel. */
    StepRole step_role;
    SiteState state;
    /* A kernel may need its grid to be a multiple of a cluster. Whatever that is, it divides this,
     * which is the greatest common divisor of the grids that were accepted. */
    dim3 grid_unit;
    Queue *queue;
    CUfunction function;
    Counter *
        unread; /* This counts the launches that are forwarded without a look, once there is one. */
    ParameterSizes parameters;
} LaunchSite;

/* Returns NULL if there is no memory. The site is valid until the thread asks for another. */
LaunchSite *launch_site_find(const Launch *launch);

/* Returns true if the driver cannot refuse this launch. */
bool launch_site_covers(const LaunchSite *site, const Launch *launch);

/* Notes that the driver has accepted this launch of `function`. */
void launch_site_prove(LaunchSite *site, const Launch *launch, CUfunction function);
