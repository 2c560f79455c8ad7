/* Hooks the updates of executable graphs. One that fails because Shunt has changed a graph's nodes
 * is carried out anyway. */
#include "dispatch/rollout/graphs.h"
#include "hooks/cuda/graph_table.h"

/* The job's own graph stays until the job destroys it, so that its handle is not used again. */
static bool replace(CUgraphExec handle, CUgraph graph, Executable *executable) {
    cuuint64_t flags;
    CUgraphExec replacement;
    if (!executable->is_private || !graphs_may_hold_substitutes() ||
        driver.cuGraphExecGetFlags(handle, &flags) ||
        driver_allocate(&(DriverCall){(DriverFunction *)(void *)driver.cuGraphInstantiate,
                                      .argument = {(Word)&replacement, (Word)graph, flags}}))
        return false;
    if (executable->current != handle)
        driver.cuGraphExecDestroy(executable->current);
    executable->current = replacement;
    executable->just_replaced = true;
    return true;
}

/* An update needs the same nodes as before, but a private capture has those of Shunt's plans. The
 * job cannot name them, so a new executable graph can take the old one's place. */
static CUresult update(DriverCall *call) {
    Executable executable;
    CUgraphExec handle = graph_table_redirect(call, &executable);
    CUgraph graph = DRIVER_ARGUMENT(call, 1, CUgraph);
    CUresult result = driver_allocate(call);
    if (result == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE && replace(handle, graph, &executable))
        result = CUDA_SUCCESS;
    if (!result)
        graph_table_store(handle, executable, slabs_of_graph(graph));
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
