#include "hooks/aten/cuda_graph.h"

#include "shim/hash.h"
#include "shim/symbols.h"

#include <pthread.h>
#include <stdlib.h>

/* Each hooked method takes its object and at most three integers. */
typedef void Method(void *object, uintptr_t first, uintptr_t second, uintptr_t third);

/* An object whose constructor is unknown is never listed, so its graph stays as in stock. */
typedef struct {
    const void *object;
    UT_hash_handle hh;
} PrivateGraph;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static PrivateGraph *private_graphs;
static _Thread_local bool is_beginning;

bool aten_capture_is_private(void) {
    bool is_private = is_beginning;
    is_beginning = false;
    return is_private;
}

/* A forked child may destroy its parent's objects, and another thread may have held the lock. */
static void start_afresh(void) {
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    private_graphs = NULL;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, start_afresh);
}

static PrivateGraph *lock_and_find(const void *object) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&mutex);
    PrivateGraph *graph;
    HASH_FIND_PTR(private_graphs, &object, graph);
    return graph;
}

static void set_private(const void *object, bool is_private) {
    PrivateGraph *graph = lock_and_find(object);
    if (graph && !is_private) {
        HASH_DEL(private_graphs, graph);
        free(graph);
    } else if (!graph && is_private && (graph = calloc(1, sizeof *graph))) {
        graph->object = object;
        HASH_ADD_PTR(private_graphs, object, graph);
        if (!HASH_ADDED(graph))
            free(graph);
    }
    pthread_mutex_unlock(&mutex);
}

static void begin_capture(const void *object) {
    is_beginning = lock_and_find(object);
    pthread_mutex_unlock(&mutex);
}

/* The symbols have no version, and such a reference binds to the first in libshunt.map. */
#define HOOK(label, method, before)                                                                \
    static void hook_##label(void *object, uintptr_t first, uintptr_t second, uintptr_t third) {   \
        static Binding binding = {.name = "_ZN2at4cuda9CUDAGraph" method};                         \
        Method *real = symbols_bind(&binding, __builtin_return_address(0));                        \
        before;                                                                                    \
        real(object, first, second, third);                                                        \
        is_beginning = false;                                                                      \
    }                                                                                              \
    SHUNT_EXPORT_VERSION(hook_##label, "_ZN2at4cuda9CUDAGraph" method "@libcudart.so.12");

/* From 2.8 on, the constructor's first argument is the bool keep_graph. */
HOOK(construct_2_6, "C1Ev", set_private(object, true))
HOOK(construct_2_8, "C1Eb", set_private(object, !(uint8_t)first))
HOOK(construct_2_16, "C1Ebl", set_private(object, !(uint8_t)first))
HOOK(keep_for_debugging, "17enable_debug_modeEv", set_private(object, false))
HOOK(destroy, "D1Ev", set_private(object, false))
HOOK(begin, "13capture_beginESt4pairIyyE21cudaStreamCaptureMode", begin_capture(object))
