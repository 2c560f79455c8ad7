#include "hooks/cuda/graph_table.h"

#include "shim/hash.h"

#include <stdlib.h>

typedef struct {
    CUgraphExec handle;
    Executable executable;
    UT_hash_handle hh;
} Node;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Node *table;
static SlabSet slabs_of_all;

/* A forked child may destroy its parent's graphs at exit, and another thread may have held the
 * lock. */
static void start_afresh(void) {
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    table = NULL;
    slabs_of_all = (SlabSet){0};
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, start_afresh);
}

static void lock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&mutex);
}

static Node *lock_and_find(CUgraphExec handle) {
    lock();
    Node *node;
    HASH_FIND_PTR(table, &handle, node);
    return node;
}

Executable graph_table_get(CUgraphExec handle) {
    const Node *node = lock_and_find(handle);
    Executable executable = node ? node->executable : (Executable){handle};
    pthread_mutex_unlock(&mutex);
    return executable;
}

static Node *add(CUgraphExec handle) {
    Node *node = calloc(1, sizeof *node);
    if (!node)
        return NULL;
    node->handle = handle;
    HASH_ADD_PTR(table, handle, node);
    if (HASH_ADDED(node))
        return node;
    free(node);
    return NULL;
}

void graph_table_put(CUgraphExec handle, const Executable *executable) {
    Node *node = lock_and_find(handle);
    if (node || (node = add(handle)))
        node->executable = *executable;
    else
        slabs_of_all = slabs_union(slabs_of_all, executable->slabs);
    pthread_mutex_unlock(&mutex);
}

void graph_table_remove(CUgraphExec handle) {
    Node *node = lock_and_find(handle);
    if (node)
        HASH_DEL(table, node);
    pthread_mutex_unlock(&mutex);
    free(node);
}

static void add_to_all(SlabSet slabs) {
    lock();
    slabs_of_all = slabs_union(slabs_of_all, slabs);
    pthread_mutex_unlock(&mutex);
}

SlabSet graph_table_slabs_of_all(void) {
    lock();
    SlabSet slabs = slabs_of_all;
    pthread_mutex_unlock(&mutex);
    return slabs;
}

/* No hook sees a graph that a kernel launches, but it always runs within a graph that the host has
 * launched. So its scratch counts as used by every graph. */
void graph_table_store(CUgraphExec handle, Executable executable, SlabSet slabs) {
    executable.slabs = slabs;
    graph_table_put(handle, &executable);
    cuuint64_t flags;
    if (slabs.positions && (driver.cuGraphExecGetFlags(handle, &flags) ||
                            flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH))
        add_to_all(slabs);
}

CUgraphExec graph_table_redirect(DriverCall *call, Executable *executable) {
    CUgraphExec handle = DRIVER_ARGUMENT(call, 0, CUgraphExec);
    *executable = graph_table_get(handle);
    call->argument[0] = (Word)executable->current;
    return handle;
}
