#include "dispatch/cuda/overlay.h"

#include "kernels/check/step_clock.h"

#include <stdlib.h>
#include <string.h>

/* The next node of a capture will depend on these. */
typedef struct {
    const CUgraphNode *node;
    size_t count;
} Leaves;

static bool read_leaves(CUstream stream, Leaves *leaves) {
    CUstreamCaptureStatus status;
    const CUgraphEdgeData *edges;
    return !driver.cuStreamGetCaptureInfo(stream, &status, NULL, NULL, &leaves->node, &edges,
                                          &leaves->count) &&
           status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

static bool is_among(const Leaves *leaves, CUgraphNode node) {
    for (size_t i = 0; i < leaves->count; i++)
        if (leaves->node[i] == node)
            return true;
    return false;
}

/* Walks back from the stream's newest node. Work that forks cannot be listed. */
static bool list_since(CUstream stream, const Leaves *earlier, NodeRun *nodes) {
    Leaves next;
    CUgraphNode parents[2];
    CUgraphEdgeData edges[2];
    nodes->count = 0;
    if (!read_leaves(stream, &next))
        return false;
    while (next.count && !is_among(earlier, next.node[0])) {
        if (next.count > 1 || nodes->count == OVERLAY_MOST_NODES)
            return false;
        memmove(nodes->node + 1, nodes->node, (size_t)nodes->count++ * sizeof(CUgraphNode));
        nodes->node[0] = next.node[0];
        next = (Leaves){parents, 2};
        if (driver.cuGraphNodeGetDependencies(nodes->node[0], parents, edges, &next.count))
            return false;
    }
    return true;
}

Captured overlay_capture(CUstream stream, CapturedWork work, NodeRun *nodes) {
    Leaves earlier;
    if (!read_leaves(stream, &earlier))
        return CAPTURED_NOTHING;
    /* The driver's list is valid only until the next call on the stream. */
    CUgraphNode *copy = calloc(earlier.count + 1, sizeof(CUgraphNode));
    if (!copy)
        return CAPTURED_NOTHING;
    for (size_t i = 0; i < earlier.count; i++)
        copy[i] = earlier.node[i];
    earlier.node = copy;
    Captured captured = !work.run(work.context, stream)       ? CAPTURED_NOTHING
                        : list_since(stream, &earlier, nodes) ? CAPTURED_LISTED
                                                              : CAPTURED_UNLISTED;
    free(copy);
    return captured;
}

/* The node keeps its grid, which is a whole number of its clusters. */
static bool idle_kernel(const CudaQueue *queue, CUgraphNode node) {
    CUDA_KERNEL_NODE_PARAMS old;
    if (driver.cuGraphKernelNodeGetParams(node, &old))
        return false;
    const uint32_t *no_permit = NULL;
    CUDA_KERNEL_NODE_PARAMS idle = {queue->context->function[KERNEL_idle],
                                    old.gridDimX,
                                    old.gridDimY,
                                    old.gridDimZ,
                                    1,
                                    1,
                                    1,
                                    .kernelParams = (void *[]){&no_permit, &(IdleParams){0}}};
    return !driver.cuGraphKernelNodeSetParams(node, &idle);
}

/* The node's other attributes, such as its priority, stay as the job's stream made them. */
static bool copy_kernel(CUgraphNode to, CUgraphNode from) {
    const CUkernelNodeAttrID cluster = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    CUkernelNodeAttrValue old, new;
    CUDA_KERNEL_NODE_PARAMS params;
    return !driver.cuGraphKernelNodeGetAttribute(to, cluster, &old) &&
           !driver.cuGraphKernelNodeGetAttribute(from, cluster, &new) &&
           (!memcmp(&old.clusterDim, &new.clusterDim, sizeof old.clusterDim) ||
            !driver.cuGraphKernelNodeSetAttribute(to, cluster, &new)) &&
           !driver.cuGraphKernelNodeGetParams(from, &params) &&
           !driver.cuGraphKernelNodeSetParams(to, &params);
}

static bool copy_memset(CUgraphNode to, CUgraphNode from) {
    CUDA_MEMSET_NODE_PARAMS params;
    return !driver.cuGraphMemsetNodeGetParams(from, &params) &&
           !driver.cuGraphMemsetNodeSetParams(to, &params);
}

/* Nothing changes unless every source has a place. */
static bool copy_nodes(const CudaQueue *queue, const NodeRun *nodes, const NodeRun *sources) {
    CUgraphNodeType types[OVERLAY_MOST_NODES];
    CUgraphNode source_of[OVERLAY_MOST_NODES] = {0};
    int placed = 0;
    for (int i = 0; i < nodes->count; i++) {
        CUgraphNodeType wanted = CU_GRAPH_NODE_TYPE_EMPTY;
        if (driver.cuGraphNodeGetType(nodes->node[i], &types[i]) ||
            (placed < sources->count && driver.cuGraphNodeGetType(sources->node[placed], &wanted)))
            return false;
        if (types[i] == wanted &&
            (wanted == CU_GRAPH_NODE_TYPE_KERNEL || wanted == CU_GRAPH_NODE_TYPE_MEMSET))
            source_of[i] = sources->node[placed++];
    }
    bool is_copied = placed == sources->count;
    for (int i = 0; i < nodes->count && is_copied; i++) {
        if (types[i] == CU_GRAPH_NODE_TYPE_KERNEL)
            is_copied = source_of[i] ? copy_kernel(nodes->node[i], source_of[i])
                                     : idle_kernel(queue, nodes->node[i]);
        else if (source_of[i])
            is_copied = copy_memset(nodes->node[i], source_of[i]);
    }
    return is_copied;
}

/* The job's stream may belong to a green context, and a node runs in the context of its stream. */
static bool create_stream_beside(CUstream model, CUstream *stream) {
    CUcontext current, owner;
    if (driver.cuCtxGetCurrent(&current) || driver.cuStreamGetCtx(model, &owner) ||
        driver.cuCtxSetCurrent(owner))
        return false;
    CUresult result = driver.cuStreamCreate(stream, CU_STREAM_NON_BLOCKING);
    driver.cuCtxSetCurrent(current);
    return !result;
}

static bool replace_through(CUstream side, const CudaQueue *queue, const NodeRun *nodes,
                            CapturedWork work) {
    if (driver.cuStreamBeginCapture(side, CU_STREAM_CAPTURE_MODE_RELAXED))
        return false;
    NodeRun sources;
    CUgraph graph = NULL;
    Captured captured = overlay_capture(side, work, &sources);
    bool is_replaced = !driver.cuStreamEndCapture(side, &graph) && captured == CAPTURED_LISTED &&
                       copy_nodes(queue, nodes, &sources);
    if (graph)
        driver.cuGraphDestroy(graph);
    return is_replaced;
}

bool overlay_replace(const CudaQueue *queue, const NodeRun *nodes, CapturedWork work) {
    CUstreamCaptureMode mode;
    if (!driver_relax_capture(&mode))
        return false;
    CUstream side;
    bool is_replaced = false;
    if (create_stream_beside(queue->stream, &side)) {
        is_replaced = replace_through(side, queue, nodes, work);
        driver.cuStreamDestroy(side);
    }
    driver_restore_capture(mode);
    return is_replaced;
}

bool overlay_idle(const CudaQueue *queue, const NodeRun *nodes) {
    return copy_nodes(queue, nodes, &(NodeRun){0});
}
