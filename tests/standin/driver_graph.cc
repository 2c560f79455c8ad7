// The stand-in libcuda.so.1: captures and graphs. Captured work runs at once, and leaves a node.
// Launching a graph touches the memory of its memsets, and runs only standin_capture_kernel's work.
#include "tests/standin/driver.h"

#include <algorithm>
#include <atomic>
#include <list>
#include <map>
#include <mutex>

struct CUgraphNode_st {
    CUgraphNodeType type;
    CUdeviceptr address;
    CUgraph child;
    CUgraphNode parent;
    CUDA_KERNEL_NODE_PARAMS kernel; // `extra` holds a function and its argument, or is null
};

struct CUgraph_st {
    std::list<CUgraphNode_st> nodes;
    CUgraphNode leaf;
};

struct CUgraphExec_st {
    CUgraph_st graph;
    unsigned long long flags;
};

namespace {

struct Graphs {
    std::mutex lock;
    std::list<CUgraph_st> all;
    std::map<CUstream, CUgraph> capturing; // a capture's id is its graph's address
};

Graphs &graphs = *new Graphs; // outlives threads that launch during exit
std::atomic<bool> any_open;   // spares the lock where nothing is captured, as in a forked child
std::atomic<size_t> last_graph_nodes;

CUgraph graph_of(CUstream stream) {
    if (!any_open)
        return nullptr;
    std::lock_guard<std::mutex> guard(graphs.lock);
    auto found = graphs.capturing.find(stream);
    return found == graphs.capturing.end() ? nullptr : found->second;
}

// NOLINTNEXTLINE(misc-no-recursion): children are graphs.
bool are_alike(const CUgraph_st &a, const CUgraph_st &b) {
    auto other = b.nodes.begin();
    for (const CUgraphNode_st &node : a.nodes) {
        if (other == b.nodes.end() || node.type != other->type ||
            (node.child && !are_alike(*node.child, *other->child)))
            return false;
        ++other;
    }
    return other == b.nodes.end();
}

// Returns the number of nodes, with those of the children.
// NOLINTNEXTLINE(misc-no-recursion)
size_t run(const CUgraph_st &graph) {
    size_t count = graph.nodes.size();
    for (const CUgraphNode_st &node : graph.nodes) {
        if (node.address)
            *reinterpret_cast<char *>(node.address) = 0;
        if (void **work = node.kernel.extra)
            reinterpret_cast<void (*)(void *)>(work[0])(work[1]);
        count += node.child ? run(*node.child) : 0;
    }
    return count;
}

} // namespace

unsigned long long capture_of(CUstream stream) {
    return reinterpret_cast<unsigned long long>(graph_of(stream));
}

bool any_capture_is_open() {
    return any_open;
}

void note_captured(CUstream stream, CUgraphNodeType type, CUdeviceptr address) {
    if (CUgraph graph = graph_of(stream))
        graph->leaf = &graph->nodes.emplace_back(CUgraphNode_st{type, address, {}, graph->leaf});
}

void standin_capture_kernel(CUstream stream, void (*work)(void *), void *argument) {
    note_captured(stream, CU_GRAPH_NODE_TYPE_KERNEL);
    graph_of(stream)->leaf->kernel.extra =
        new void *[2] { reinterpret_cast<void *>(work), argument };
}

size_t leaves_of(CUstream stream, const CUgraphNode **leaves) {
    CUgraph graph = graph_of(stream);
    *leaves = graph ? &graph->leaf : nullptr;
    return graph && graph->leaf;
}

void join_capture(CUstream stream, unsigned long long capture) {
    std::lock_guard<std::mutex> guard(graphs.lock);
    if (capture)
        graphs.capturing[stream] = reinterpret_cast<CUgraph>(capture);
    any_open = !graphs.capturing.empty();
}

size_t standin_last_graph_nodes() {
    return last_graph_nodes;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned) {
    std::lock_guard<std::mutex> guard(graphs.lock);
    *graph = &graphs.all.emplace_back();
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
    CUgraph graph;
    cuGraphCreate(&graph, 0);
    join_capture(stream, reinterpret_cast<unsigned long long>(graph));
    return CUDA_SUCCESS;
}

// Shunt hooks no function of this name.
extern "C" CUresult standin_begin_capture_unseen(CUstream stream) {
    return cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    if (!(*graph = graph_of(stream)))
        return CUDA_ERROR_ILLEGAL_STATE;
    std::lock_guard<std::mutex> guard(graphs.lock);
    for (auto branch = graphs.capturing.begin(); branch != graphs.capturing.end();)
        branch = branch->second == *graph ? graphs.capturing.erase(branch) : std::next(branch);
    any_open = !graphs.capturing.empty();
    return CUDA_SUCCESS;
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *, size_t,
                                  CUgraph child) {
    *node = &graph->nodes.emplace_back(CUgraphNode_st{CU_GRAPH_NODE_TYPE_GRAPH, 0, child});
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    if (injected_failure())
        return CUDA_ERROR_UNKNOWN;
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    *count = graph->nodes.size();
    if (nodes)
        for (CUgraphNode_st &node : graph->nodes)
            *nodes++ = &node;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
    *type = node->type;
    return succeed();
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *parameters) {
    *parameters = {node->address};
    return succeed();
}

CUresult cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *parameters) {
    node->address = parameters->dst;
    return succeed();
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *parameters) {
    *parameters = node->kernel;
    return succeed();
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *parameters) {
    if (injected_failure())
        return CUDA_ERROR_UNKNOWN;
    node->kernel = *parameters;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode, CUkernelNodeAttrID,
                                       CUkernelNodeAttrValue *value) {
    *value = {};
    return succeed();
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode, CUkernelNodeAttrID,
                                       const CUkernelNodeAttrValue *) {
    return succeed();
}

CUresult cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode *parents, CUgraphEdgeData *,
                                    size_t *count) {
    *parents = node->parent;
    *count = node->parent != nullptr;
    return succeed();
}

CUresult cuGraphDestroy(CUgraph graph) {
    graph->nodes.clear();
    return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child) {
    *child = node->child;
    return succeed();
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
    *executable = new CUgraphExec_st{*graph, flags};
    return CUDA_SUCCESS;
}

CUresult cuGraphExecGetFlags(CUgraphExec executable, cuuint64_t *flags) {
    *flags = executable->flags;
    return succeed();
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph,
                           CUgraphExecUpdateResultInfo *details) {
    if (!are_alike(executable->graph, *graph)) {
        *details = {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    }
    auto given = graph->nodes.begin();
    for (CUgraphNode_st &node : executable->graph.nodes) {
        node.address = given->address;
        node.kernel = given->kernel;
        node.child = given++->child;
    }
    *details = {CU_GRAPH_EXEC_UPDATE_SUCCESS};
    return CUDA_SUCCESS;
}

// This stands for a kernel that is loaded on first use, and takes as many bytes as its node says.
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS *) {
    CUdeviceptr code;
    return cuMemAlloc(&code, reinterpret_cast<size_t>(node));
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream) {
    last_graph_nodes = run(executable->graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    delete executable;
    return CUDA_SUCCESS;
}
