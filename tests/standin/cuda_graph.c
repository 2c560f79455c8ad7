/* A stand-in for PyTorch's CUDAGraph. Like the real one, it has no symbol versions, and its methods
 * are reached through the loader. */
#include <cuda.h>
#include <stdbool.h>

typedef struct {
    CUstream stream;
} Graph;

#define METHOD(name) __asm__("_ZN2at4cuda9CUDAGraph" name)

void construct(Graph *graph, bool keeps) METHOD("C1Eb");
void debug(Graph *graph) METHOD("17enable_debug_modeEv");
void begin(Graph *graph, long pool, long other_pool, CUstreamCaptureMode mode)
    METHOD("13capture_beginESt4pairIyyE21cudaStreamCaptureMode");
void destroy(Graph *graph) METHOD("D1Ev");

void construct(Graph *graph, bool keeps) {
    (void)graph, (void)keeps;
}

void debug(Graph *graph) {
    (void)graph;
}

void begin(Graph *graph, long pool, long other_pool, CUstreamCaptureMode mode) {
    (void)pool, (void)other_pool;
    cuStreamBeginCapture(graph->stream, mode);
}

void destroy(Graph *graph) {
    (void)graph;
}

/* Every object has the same address. A future release may have a constructor that Shunt lacks. */
void torch_begin_capture(CUstream stream, bool keeps, bool debugs, bool is_future) {
    static Graph graph;
    graph.stream = stream;
    if (!is_future)
        construct(&graph, keeps);
    if (debugs)
        debug(&graph);
    begin(&graph, 0, 0, CU_STREAM_CAPTURE_MODE_GLOBAL);
    destroy(&graph);
}
