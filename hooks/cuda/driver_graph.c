/* Hooks captures and executable graphs. A graph that uses scratch is launched in order with the
 * other users of that scratch, and an update that fails because Shunt has changed a graph's nodes
 * is carried out anyway. */
#include "dispatch/cuda/scratch/graphs.h"
#include "dispatch/cuda/stopwatch.h"
#include "dispatch/dispatch.h"
#include "dispatch/rollout/graphs.h"
#include "hooks/cuda/driver_hooks.h"
#include "hooks/cuda/graph_table.h"

CUresult driver_begin_capture(DriverCall *call) {
    CUresult result = driver_forward(call);
    if (!result)
        graphs_capture_begins(dispatch_policy());
    return result;
}

static bool is_capturing(CUstream stream, cuuint64_t *id) {
    CUstreamCaptureStatus status;
    return driver_load() &&
           !driver.cuStreamGetCaptureInfo(stream, &status, id, NULL, NULL, NULL, NULL) &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* A call that fails may still end the capture, so the stream is asked. */
CUresult driver_end_capture(DriverCall *call) {
    CUstream stream = driver_call_stream(call, DRIVER_ARGUMENT(call, 0, CUstream));
    cuuint64_t id = 0;
    cuuint64_t id_after;
    bool was_capturing = is_capturing(stream, &id);
    CUresult result = driver_forward(call);
    if (!result || (was_capturing && !is_capturing(stream, &id_after))) {
        capture_close(id);
        graphs_capture_ends();
    }
    return result;
}

/* No hook sees a graph that a kernel launches, but it always runs within a graph that the host has
 * launched. So its scratch counts as used by every graph. */
static void store_with_slabs(CUgraphExec handle, Executable executable, SlabSet slabs) {
    executable.slabs = slabs;
    graph_table_put(handle, &executable);
    cuuint64_t flags;
    if (slabs.positions && (driver.cuGraphExecGetFlags(handle, &flags) ||
                            flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH))
        graph_table_add_to_all(slabs);
}

/* Every form starts with (where to put the executable graph, the graph). */
CUresult driver_instantiate_graph(DriverCall *call) {
    CUresult result = driver_allocate(call);
    if (result)
        return result;
    CUgraphExec handle = *DRIVER_ARGUMENT(call, 0, CUgraphExec *);
    store_with_slabs(handle, (Executable){handle},
                     slabs_of_graph(DRIVER_ARGUMENT(call, 1, CUgraph)));
    return result;
}

/* Points the call at the graph that now stands for the job's handle. Returns that handle. */
static CUgraphExec redirect(DriverCall *call, Executable *executable) {
    CUgraphExec handle = DRIVER_ARGUMENT(call, 0, CUgraphExec);
    *executable = graph_table_get(handle);
    call->argument[0] = (Word)executable->current;
    return handle;
}

CUresult driver_use_graph(DriverCall *call) {
    Executable executable;
    redirect(call, &executable);
    return driver_allocate(call);
}

static CUresult forward_launch(void *call) {
    return driver_allocate(call);
}

/* The parameters are (executable graph, stream). */
CUresult driver_launch_graph(DriverCall *call) {
    Executable executable;
    CUgraphExec handle = redirect(call, &executable);
    CUstream stream = driver_call_stream(call, DRIVER_ARGUMENT(call, 1, CUstream));
    /* The driver keeps one graph's launches in order, but it does not make a replacement wait for
     * the graph that it replaced. */
    if (executable.just_replaced && executable.last_stream &&
        executable.last_stream != capture_branch(stream))
        driver.cuCtxSynchronize();
    executable.just_replaced = false;
    executable.last_stream = capture_branch(stream);
    graph_table_put(handle, &executable);
    graphs_count_replay();
    LapId lap = stopwatch_begin(stream, "cuGraphLaunch");
    CUresult result = slabs_launch(slabs_union(executable.slabs, graph_table_slabs_of_all()),
                                   stream, forward_launch, call);
    stopwatch_end(lap);
    return result;
}

/* The job's own graph stays until the job destroys it, so that its handle is not used again. */
static bool replace(CUgraphExec handle, CUgraph graph, Executable *executable) {
    cuuint64_t flags;
    if (!graphs_may_hold_substitutes() || !graph_table_has(handle) ||
        driver.cuGraphExecGetFlags(handle, &flags) ||
        flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        return false;
    CUgraphExec replacement;
    if (driver_allocate(&(DriverCall){(DriverFunction *)(void *)driver.cuGraphInstantiate,
                                      .argument = {(Word)&replacement, (Word)graph, flags}}))
        return false;
    if (executable->current != handle)
        driver.cuGraphExecDestroy(executable->current);
    executable->current = replacement;
    executable->just_replaced = true;
    return true;
}

/* An update needs the same nodes as before. The vendor's calls mostly make the same nodes for other
 * shapes and addresses, but a plan's launches vary with both and with the mode. So if an update
 * fails, a new executable graph takes the old one's place. */
static CUresult update(DriverCall *call) {
    Executable executable;
    CUgraphExec handle = redirect(call, &executable);
    CUgraph graph = DRIVER_ARGUMENT(call, 1, CUgraph);
    CUresult result = driver_allocate(call);
    if (result == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE && replace(handle, graph, &executable))
        result = CUDA_SUCCESS;
    if (!result)
        store_with_slabs(handle, executable, slabs_of_graph(graph));
    return result;
}

/* The parameters are (executable graph, graph, where to put the details). */
CUresult driver_update_graph(DriverCall *call) {
    CUgraphExecUpdateResultInfo *details = DRIVER_ARGUMENT(call, 2, CUgraphExecUpdateResultInfo *);
    CUresult result = update(call);
    if (!result && details)
        *details = (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_SUCCESS};
    return result;
}

/* The parameters are (executable graph, graph, where to put the node at fault, where to put the
 * reason). */
CUresult driver_update_graph_v1(DriverCall *call) {
    CUgraphNode *node = DRIVER_ARGUMENT(call, 2, CUgraphNode *);
    CUgraphExecUpdateResult *reason = DRIVER_ARGUMENT(call, 3, CUgraphExecUpdateResult *);
    CUresult result = update(call);
    if (!result && node)
        *node = NULL;
    if (!result && reason)
        *reason = CU_GRAPH_EXEC_UPDATE_SUCCESS;
    return result;
}

static CUresult update_child(DriverCall *call, CUgraph child) {
    Executable executable;
    CUgraphExec handle = redirect(call, &executable);
    CUresult result = driver_allocate(call);
    if (!result && child)
        store_with_slabs(handle, executable, slabs_union(executable.slabs, slabs_of_graph(child)));
    return result;
}

/* The parameters are (executable graph, node, child graph). */
CUresult driver_update_child_graph(DriverCall *call) {
    return update_child(call, DRIVER_ARGUMENT(call, 2, CUgraph));
}

/* The parameters are (executable graph, node, parameters for any type of node). */
CUresult driver_update_node(DriverCall *call) {
    const CUgraphNodeParams *node = DRIVER_ARGUMENT(call, 2, const CUgraphNodeParams *);
    return update_child(call,
                        node && node->type == CU_GRAPH_NODE_TYPE_GRAPH ? node->graph.graph : NULL);
}

CUresult driver_destroy_graph(DriverCall *call) {
    CUgraphExec handle = DRIVER_ARGUMENT(call, 0, CUgraphExec);
    Executable executable = graph_table_get(handle);
    graph_table_remove(handle);
    if (executable.current != handle)
        driver.cuGraphExecDestroy(executable.current);
    return driver_forward(call);
}
