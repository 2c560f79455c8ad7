#include "dispatch/cuda/driver.h"

#include "shim/log.h"
#include "shim/symbols.h"
#include "shim/text.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define QUOTE(name) #name
#define ROW(name) {QUOTE(name), &driver.name},

Driver driver;

static const struct {
    const char *name;
    void *slot;
} functions[] = {DRIVER_FUNCTIONS(ROW)};

static atomic_bool loaded;

static void *find(const char *name) {
    return symbols_in_loaded("libcuda.so.1", name);
}

static void fill_in(void) {
    for (int i = 0; i < COUNT_OF(functions); i++) {
        void *function = find(functions[i].name);
        if (!function) {
            log_warn("the CUDA driver lacks %s, so every call is forwarded", functions[i].name);
            return;
        }
        memcpy(functions[i].slot, &function, sizeof function);
    }
    loaded = true;
}

bool driver_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_bool present;
    /* The runtime opens the driver during its first call, which may be the one in hand. */
    if (!loaded && !present && find(functions[0].name)) {
        pthread_once(&once, fill_in);
        present = true;
    }
    return loaded;
}

bool driver_is_capturing(CUstream stream) {
    CUstreamCaptureStatus status;
    return driver.cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS ||
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool driver_relax_capture(CUstreamCaptureMode *earlier) {
    *earlier = CU_STREAM_CAPTURE_MODE_RELAXED;
    return driver.cuThreadExchangeStreamCaptureMode(earlier) == CUDA_SUCCESS;
}

void driver_restore_capture(CUstreamCaptureMode earlier) {
    driver.cuThreadExchangeStreamCaptureMode(&earlier);
}

bool driver_graph_nodes(CUgraph graph, CUgraphNode **nodes, size_t *count) {
    *nodes = NULL;
    bool is_listed = !driver.cuGraphGetNodes(graph, NULL, count);
    if (is_listed && *count) {
        *nodes = calloc(*count, sizeof **nodes);
        is_listed = *nodes && !driver.cuGraphGetNodes(graph, *nodes, count);
    }
    if (!is_listed)
        *count = 0;
    return is_listed;
}
