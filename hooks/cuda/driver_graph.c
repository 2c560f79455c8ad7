/* Hooks captures and executable graphs. A graph that uses scratch is launched in order with the
 * other users of that scratch. */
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

/* Every form starts with (where to put the executable graph, the graph). */
CUresult driver_instantiate_graph(DriverCall *call) {
    CUresult result = driver_allocate(call);
    if (result)
        return result;
    CUgraphExec handle = *DRIVER_ARGUMENT(call, 0, CUgraphExec *);
    CUgraph graph = DRIVER_ARGUMENT(call, 1, CUgraph);
    Executable executable = {handle, graph};
    if (driver_load() && graph_has_children(graph))
        graph_copy_set(&executable.state, graph, false);
    graph_table_store(handle, executable, slabs_of_graph(graph));
    return result;
}

CUresult driver_use_graph(DriverCall *call) {
    Executable executable;
    graph_table_redirect(call, &executable);
    return driver_allocate(call);
}

static CUresult forward_launch(void *call) {
    return driver_allocate(call);
}

/* The parameters are (executable graph, stream). */
CUresult driver_launch_graph(DriverCall *call) {
    Executable executable;
    CUgraphExec handle = graph_table_redirect(call, &executable);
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

CUresult driver_destroy_graph(DriverCall *call) {
    CUgraphExec handle = DRIVER_ARGUMENT(call, 0, CUgraphExec);
    Executable executable = graph_table_get(handle);
    graph_table_remove(handle);
    if (executable.current != handle)
        driver.cuGraphExecDestroy(executable.current);
    graph_copy_clear(&executable.source);
    graph_copy_clear(&executable.state);
    return driver_forward(call);
}

CUresult driver_destroy_jobs_graph(DriverCall *call) {
    graph_table_forget_jobs_graph(DRIVER_ARGUMENT(call, 0, CUgraph));
    return driver_forward(call);
}
