/* Hooks captures and executable graphs. A graph that uses scratch is launched in order with the
 * other users of that scratch. */
#include "dispatch/cuda/captures.h"
#include "dispatch/cuda/scratch/graphs.h"
#include "dispatch/cuda/stopwatch.h"
#include "dispatch/dispatch.h"
#include "dispatch/rollout/graphs.h"
#include "hooks/aten/cuda_graph.h"
#include "hooks/cuda/driver_hooks.h"
#include "hooks/cuda/graph_table.h"

/* PyTorch instantiates a private capture's graph at once, on the thread that ended it. */
static _Thread_local CUgraph private_graph;

static CUstream captured_stream(const DriverCall *call) {
    return driver_call_stream(call, DRIVER_ARGUMENT(call, 0, CUstream));
}

CUresult driver_begin_capture(DriverCall *call) {
    bool is_private = aten_capture_is_private();
    CUresult result = driver_forward(call);
    if (result)
        return result;
    if (is_private)
        capture_set_private(capture_id(captured_stream(call)));
    graphs_capture_begins(dispatch_policy());
    return result;
}

/* The parameters are (stream, where to put the graph). A call that fails may still end the
 * capture, so the stream is asked. */
CUresult driver_end_capture(DriverCall *call) {
    const CUgraph *graph = DRIVER_ARGUMENT(call, 1, const CUgraph *);
    uint64_t id = capture_id(captured_stream(call));
    CUresult result = driver_forward(call);
    if (!result || (id && !capture_id(captured_stream(call)))) {
        private_graph = capture_forget(id) && !result && graph ? *graph : NULL;
        capture_close(id);
        graphs_capture_ends();
    }
    return result;
}

/* Every form starts with (where to put the executable graph, the graph). */
CUresult driver_instantiate_graph(DriverCall *call) {
    CUgraph graph = DRIVER_ARGUMENT(call, 1, CUgraph);
    bool is_private = graph == private_graph;
    private_graph = NULL;
    CUresult result = driver_allocate(call);
    if (result)
        return result;
    CUgraphExec handle = *DRIVER_ARGUMENT(call, 0, CUgraphExec *);
    graph_table_store(handle, (Executable){handle, .is_private = is_private},
                      slabs_of_graph(graph));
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
    return driver_forward(call);
}
