#include "hooks/cuda/graph_copies.h"

#include "shim/hash.h"

#include <stdlib.h>

typedef struct NodePair {
    CUgraphNode jobs, own;
    UT_hash_handle hh;
} NodePair;

typedef struct {
    CUgraphNodeType type;
    CUfunction function;
} Kind;

static Kind kind_of(CUgraphNode node) {
    Kind kind = {CU_GRAPH_NODE_TYPE_EMPTY};
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    if (!driver.cuGraphNodeGetType(node, &kind.type) && kind.type == CU_GRAPH_NODE_TYPE_KERNEL &&
        !driver.cuGraphKernelNodeGetParams(node, &kernel))
        kind.function = kernel.func ? kernel.func : (CUfunction)kernel.kern;
    return kind;
}

bool graph_has_children(CUgraph graph) {
    size_t count;
    CUgraphNode *nodes;
    driver_graph_nodes(graph, &nodes, &count);
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    for (size_t i = 0; i < count && type != CU_GRAPH_NODE_TYPE_GRAPH; i++)
        driver.cuGraphNodeGetType(nodes[i], &type);
    free(nodes);
    return type == CU_GRAPH_NODE_TYPE_GRAPH;
}

void graph_copy_clear(GraphCopy *copy) {
    NodePair *pair = copy->pairs;
    HASH_CLEAR(hh, copy->pairs);
    for (NodePair *next; pair; pair = next) {
        next = pair->hh.next;
        free(pair);
    }
    if (copy->graph)
        driver.cuGraphDestroy(copy->graph);
    *copy = (GraphCopy){0};
}

void graph_copy_set(GraphCopy *copy, CUgraph graph, bool is_reshaped) {
    graph_copy_clear(copy);
    copy->is_reshaped = is_reshaped;
    if (driver.cuGraphClone(&copy->graph, graph))
        copy->graph = NULL;
}

static size_t keep_kind(CUgraphNode *nodes, size_t count, Kind wanted) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        Kind kind = kind_of(nodes[i]);
        if (kind.type == wanted.type && kind.function == wanted.function)
            nodes[kept++] = nodes[i];
    }
    return kept;
}

/* Plans add and remove only kernels, memsets and copies, and the job's own nodes keep their order.
 * So nodes of one kind pair up in order, if both graphs have as many. A plan's memset or copy could
 * be taken for the job's, unless each graph has just one. */
static CUgraphNode find(const GraphCopy *copy, CUgraph jobs_graph, CUgraphNode node) {
    size_t count, own_count;
    CUgraphNode *jobs, *own;
    driver_graph_nodes(jobs_graph, &jobs, &count);
    driver_graph_nodes(copy->graph, &own, &own_count);
    if (copy->is_reshaped) {
        Kind kind = kind_of(node);
        count = keep_kind(jobs, count, kind);
        own_count = keep_kind(own, own_count, kind);
        if (count > 1 &&
            (kind.type == CU_GRAPH_NODE_TYPE_MEMSET || kind.type == CU_GRAPH_NODE_TYPE_MEMCPY))
            count = 0;
    }
    CUgraphNode found = NULL;
    for (size_t i = 0; i < count && count == own_count; i++)
        found = jobs[i] == node ? own[i] : found;
    free(jobs);
    free(own);
    return found;
}

CUgraphNode graph_copy_node(GraphCopy *copy, CUgraph jobs_graph, CUgraphNode node) {
    NodePair *pair;
    HASH_FIND_PTR(copy->pairs, &node, pair);
    if (pair || !copy->graph)
        return pair ? pair->own : NULL;
    CUgraphNode own = find(copy, jobs_graph, node);
    if (!own || !(pair = malloc(sizeof *pair)))
        return own;
    *pair = (NodePair){node, own};
    HASH_ADD_PTR(copy->pairs, jobs, pair);
    if (!HASH_ADDED(pair))
        free(pair);
    return own;
}
