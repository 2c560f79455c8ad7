/* Hooks the updates of executable graphs. One that fails because Shunt has changed a graph's nodes
 * is carried out anyway. */
#include "dispatch/rollout/graphs.h"
#include "hooks/cuda/graph_table.h"
#include "shim/symbols.h"

#include <stdlib.h>

static CUgraphNode current_node(Executable *executable, CUgraphNode node) {
    CUgraphNode own = graph_copy_node(&executable->source, executable->jobs_graph, node);
    return own ? own : node;
}

/* Whether a node is enabled is no part of a graph, and lasts through updates. */
static bool carry_disabled(Executable *executable, CUgraphExec replacement, GraphCopy *source) {
    if (!executable->may_have_disabled)
        return true;
    size_t count;
    CUgraphNode *nodes;
    bool is_carried = driver_graph_nodes(executable->jobs_graph, &nodes, &count);
    for (size_t i = 0; i < count && is_carried; i++) {
        unsigned is_enabled = 1;
        driver.cuGraphNodeGetEnabled(executable->current, current_node(executable, nodes[i]),
                                     &is_enabled);
        CUgraphNode own =
            is_enabled ? NULL : graph_copy_node(source, executable->jobs_graph, nodes[i]);
        is_carried = is_enabled || (own && !driver.cuGraphNodeSetEnabled(replacement, own, 0));
    }
    free(nodes);
    return is_carried;
}

/* The job's own graph stays until the job destroys it, so that its handle is not used again. */
static bool replace(CUgraphExec handle, CUgraph graph, bool is_reshaped, Executable *executable) {
    cuuint64_t flags;
    if (!graphs_may_hold_substitutes() || !graph_table_has(handle) ||
        driver.cuGraphExecGetFlags(handle, &flags) ||
        flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        return false;
    CUgraphExec replacement = NULL;
    GraphCopy source = {0};
    graph_copy_set(&source, graph, is_reshaped);
    Word from = (Word)(source.graph ? source.graph : graph);
    if (driver_allocate(&(DriverCall){(DriverFunction *)(void *)driver.cuGraphInstantiate,
                                      .argument = {(Word)&replacement, from, flags}}) ||
        !carry_disabled(executable, replacement, &source)) {
        if (replacement)
            driver.cuGraphExecDestroy(replacement);
        graph_copy_clear(&source);
        return false;
    }
    if (executable->current != handle)
        driver.cuGraphExecDestroy(executable->current);
    graph_copy_clear(&executable->source);
    executable->source = source;
    executable->current = replacement;
    executable->just_replaced = true;
    return true;
}

/* An update needs the same nodes as before. The vendor's calls mostly make the same nodes for other
 * shapes and addresses, but a plan's launches vary with both and with the mode. So if an update
 * fails, a new executable graph takes the old one's place. */
static CUresult update(DriverCall *call) {
    Executable executable;
    CUgraphExec handle = graph_table_redirect(call, &executable);
    CUgraph graph = DRIVER_ARGUMENT(call, 1, CUgraph);
    CUresult result = driver_allocate(call);
    if (result == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE && replace(handle, graph, true, &executable))
        result = CUDA_SUCCESS;
    if (!result && executable.state.graph)
        graph_copy_set(&executable.state, graph, executable.source.is_reshaped);
    graph_table_store(handle, executable, result ? executable.slabs : slabs_of_graph(graph));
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

/* The parameters start with (executable graph, node). `setter` names the function that makes the
 * same change to a graph's node, if any does. */
static CUresult change_node(DriverCall *call, const char *setter) {
    Executable executable;
    CUgraphExec handle = graph_table_redirect(call, &executable);
    CUgraphNode node = DRIVER_ARGUMENT(call, 1, CUgraphNode);
    call->argument[1] = (Word)current_node(&executable, node);
    CUresult result = driver_allocate(call);
    if (!result && setter && executable.state.graph) {
        DriverCall same = {
            (DriverFunction *)symbols_in_loaded("libcuda.so.1", setter),
            .argument = {(Word)graph_copy_node(&executable.state, executable.jobs_graph, node),
                         call->argument[2]}};
        if (!same.real || !same.argument[0] || driver_forward(&same))
            graph_copy_clear(&executable.state);
    }
    executable.may_have_disabled |= !setter;
    if (graph_table_has(handle))
        graph_table_put(handle, &executable);
    return result;
}

#define DEFINE(setter)                                                                             \
    CUresult driver_exec_##setter(DriverCall *call) {                                              \
        return change_node(call, "cuGraph" #setter);                                               \
    }
DRIVER_NODE_SETTERS(DEFINE)

CUresult driver_enable_node(DriverCall *call) {
    return change_node(call, NULL);
}

static bool set_child(CUgraphNode node, CUgraph child) {
    return node && !driver.cuGraphNodeSetParams(
                       node, &(CUgraphNodeParams){CU_GRAPH_NODE_TYPE_GRAPH, .graph = {child}});
}

/* If the driver refuses the child, the whole graph is replaced. Shunt's copy of the state is
 * dropped unless it and the executable both took the child, or neither did. */
static CUresult update_child(DriverCall *call, CUgraph child) {
    Executable executable;
    CUgraphExec handle = graph_table_redirect(call, &executable);
    CUgraphNode node = DRIVER_ARGUMENT(call, 1, CUgraphNode);
    call->argument[1] = (Word)current_node(&executable, node);
    CUresult result = driver_allocate(call);
    GraphCopy *state = &executable.state;
    bool is_copied = child && set_child(graph_copy_node(state, executable.jobs_graph, node), child);
    if (result && is_copied && replace(handle, state->graph, state->is_reshaped, &executable))
        result = CUDA_SUCCESS;
    if (is_copied != !result)
        graph_copy_clear(state);
    graph_table_store(handle, executable,
                      result ? executable.slabs
                             : slabs_union(executable.slabs, slabs_of_graph(child)));
    return result;
}

/* The parameters are (executable graph, node, child graph). */
CUresult driver_update_child_graph(DriverCall *call) {
    return update_child(call, DRIVER_ARGUMENT(call, 2, CUgraph));
}

/* The parameters are (executable graph, node, parameters for any type of node). */
CUresult driver_update_node(DriverCall *call) {
    const CUgraphNodeParams *node = DRIVER_ARGUMENT(call, 2, const CUgraphNodeParams *);
    return node && node->type == CU_GRAPH_NODE_TYPE_GRAPH
               ? update_child(call, node->graph.graph)
               : change_node(call, "cuGraphNodeSetParams");
}
