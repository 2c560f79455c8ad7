#include "dispatch/cuda/scratch/graphs.h"

#include <stdlib.h>

_Static_assert(POOL_MAX_SLABS <= 32, "a SlabSet has a bit for each slab");

typedef struct Capture {
    struct Capture *next;
    unsigned long long id;
    bool is_open;
    CapturedUse use[POOL_MAX_SLABS];
} Capture;

static const SlabSet every_slab = {NULL, UINT32_MAX};
static atomic_bool any_captured;

static Capture *find_open(const SlabPool *pool, unsigned long long id) {
    Capture *capture = pool->captures;
    while (capture && !(capture->is_open && capture->id == id))
        capture = capture->next;
    return capture;
}

/* The entry of a capture that has ended is used again, so that its events need not be made anew. */
static Capture *open_capture(SlabPool *pool, unsigned long long id) {
    Capture *capture = pool->captures;
    while (capture && capture->is_open)
        capture = capture->next;
    if (!capture && (capture = calloc(1, sizeof *capture))) {
        capture->next = pool->captures;
        pool->captures = capture;
    }
    if (!capture)
        return NULL;
    capture->id = id;
    capture->is_open = true;
    for (int i = 0; i < POOL_MAX_SLABS; i++)
        capture->use[i].branch = NULL;
    return capture;
}

Capture *capture_find(SlabPool *pool, unsigned long long id) {
    pthread_mutex_lock(&pool->captures_lock);
    Capture *capture = find_open(pool, id);
    if (!capture)
        capture = open_capture(pool, id);
    pthread_mutex_unlock(&pool->captures_lock);
    return capture;
}

void capture_close(unsigned long long id) {
    for (SlabPool *pool = slab_pools; pool; pool = pool->next) {
        pthread_mutex_lock(&pool->captures_lock);
        Capture *capture = find_open(pool, id);
        if (capture)
            capture->is_open = false;
        pthread_mutex_unlock(&pool->captures_lock);
    }
}

CapturedUse *capture_use(Capture *capture, const SlabPool *pool, const Slab *slab) {
    return &capture->use[slab - pool->slab];
}

/* Captures a memset that clears the slab's tickets. slabs_of_graph later finds that node, and so
 * learns that the graph, or any copy of it, uses the slab. */
static bool mark_graph(CapturedUse *use, Slab *slab, CUstream stream) {
    CUevent event;
    if (!use->end && !driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING))
        use->end = event;
    if (!use->end || driver.cuMemsetD32Async(slab->address, 0, SCRATCH_TICKETS, stream))
        return false;
    slab->captured = true;
    any_captured = true;
    return true;
}

bool capture_begin_use(CapturedUse *use, Slab *slab, CUstream stream) {
    if (!use->branch ? !mark_graph(use, slab, stream)
                     : use->branch != capture_branch(stream) &&
                           (!use->has_end || driver.cuStreamWaitEvent(stream, use->end, 0)))
        return false;
    use->branch = capture_branch(stream);
    return true;
}

void capture_end_use(CapturedUse *use, CUstream stream) {
    use->has_end = driver.cuEventRecord(use->end, stream) == CUDA_SUCCESS;
}

SlabSet slabs_union(SlabSet a, SlabSet b) {
    if (!a.positions || !b.positions)
        return a.positions ? a : b;
    return (SlabSet){a.pool == b.pool ? a.pool : NULL, a.positions | b.positions};
}

static SlabSet slab_at_address(CUdeviceptr address) {
    for (SlabPool *pool = slab_pools; pool; pool = pool->next)
        for (int i = 0; i < pool->count; i++)
            if (pool->slab[i].address == address)
                return (SlabSet){pool, 1U << i};
    return (SlabSet){0};
}

/* A node that cannot be inspected, such as a conditional one, is taken to use every slab. */
static SlabSet slabs_of_node(CUgraphNode node) {
    CUgraphNodeType type;
    CUDA_MEMSET_NODE_PARAMS fill;
    CUgraph child;
    if (driver.cuGraphNodeGetType(node, &type) || type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        return every_slab;
    if (type == CU_GRAPH_NODE_TYPE_MEMSET)
        return driver.cuGraphMemsetNodeGetParams(node, &fill) ? every_slab
                                                              : slab_at_address(fill.dst);
    if (type == CU_GRAPH_NODE_TYPE_GRAPH)
        return driver.cuGraphChildGraphNodeGetGraph(node, &child) ? every_slab
                                                                  : slabs_of_graph(child);
    return (SlabSet){0};
}

SlabSet slabs_of_graph(CUgraph graph) {
    SlabSet slabs = {0};
    if (!any_captured)
        return slabs;
    CUgraphNode *nodes;
    size_t count;
    if (!driver_graph_nodes(graph, &nodes, &count))
        slabs = every_slab;
    for (size_t i = 0; i < count; i++)
        slabs = slabs_union(slabs, slabs_of_node(nodes[i]));
    free(nodes);
    return slabs;
}

typedef struct {
    SlabSet slabs;
    CUstream stream;
    unsigned long long stream_id;
    CUresult (*launch)(void *);
    void *context;
} GraphLaunch;

static void move_back_to_device(Slab *slab) {
    CUstreamCaptureMode mode;
    if (slab->place != SLAB_ON_HOST || !driver_relax_capture(&mode))
        return;
    slab_take(slab);
    driver_restore_capture(mode);
}

/* Locks each slab of the set from `position` on, and launches the graph while it holds them all. */
static CUresult launch_holding(const GraphLaunch *graph, SlabPool *pool, int position) {
    if (!pool)
        return graph->launch(graph->context);
    if (position == pool->count)
        return launch_holding(graph, graph->slabs.pool ? NULL : pool->next, 0);
    if (!(graph->slabs.positions >> position & 1))
        return launch_holding(graph, pool, position + 1);
    Slab *slab = &pool->slab[position];
    slab_lock(slab);
    move_back_to_device(slab);
    /* The wait fails only on a broken stream, and then the launch reports the error to the job. */
    bool used = slab->captured && slab_begin_use(slab, graph->stream, graph->stream_id);
    CUresult result = launch_holding(graph, pool, position + 1);
    if (used)
        slab_end_use(slab, graph->stream);
    slab_unlock(slab);
    return result;
}

CUresult slabs_launch(SlabSet slabs, CUstream stream, CUresult (*launch)(void *), void *context) {
    GraphLaunch graph = {slabs, stream, 0, launch, context};
    if (!slabs.positions || driver_is_capturing(stream) || !slab_user_id(stream, &graph.stream_id))
        return launch(context);
    return launch_holding(&graph, slabs.pool ? slabs.pool : slab_pools, 0);
}
