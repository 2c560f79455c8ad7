/* Puts other work into nodes that a capture already has, so that the graph keeps its shape. */
#pragma once

#include "dispatch/cuda/context.h"

enum {
    OVERLAY_MOST_NODES = 8
};

/* These nodes run one after the other. */
typedef struct {
    int count;
    CUgraphNode node[OVERLAY_MOST_NODES];
} NodeRun;

typedef struct {
    bool (*run)(const void *context, CUstream stream);
    const void *context;
} CapturedWork;

typedef enum {
    CAPTURED_NOTHING, /* The work failed, or did not run. */
    CAPTURED_UNLISTED,
    CAPTURED_LISTED
} Captured;

/* Runs the work on a stream that is capturing, and lists the nodes that it leaves there. */
Captured overlay_capture(CUstream stream, CapturedWork work, NodeRun *nodes);

/* Captures the work on another stream, and copies each node's parameters to the next of `nodes`
 * that has the same type. Kernels that are left over do nothing. Returns false if the work does not
 * fit, and some of the nodes may then have changed. Call cuda_idle_load first. */
bool overlay_replace(const CudaQueue *queue, const NodeRun *nodes, CapturedWork work);

/* Makes every kernel among the nodes do nothing. */
bool overlay_idle(const CudaQueue *queue, const NodeRun *nodes);
