/* A stand-in for PyTorch's CUDAGraph. Like the real one, it has no symbol versions, and its methods
 * are reached through the loader. */
#include <cuda.h>
#include <stdbool.h>

typedef struct {
    CUstream stream;
} Graph;

#define METHOD(name) __asm__("_ZN2at4cuda9CUDAGraph" name)

void construct_2_6(Graph *graph) METHOD("C1Ev");
void construct_2_8(Graph *graph, bool keeps) METHOD("C1Eb");
void construct_2_16(Graph *graph, bool keeps, long states) METHOD("C1Ebl");
void debug(Graph *graph) METHOD("17enable_debug_modeEv");
void begin(Graph *graph, long pool, long other_pool, CUstreamCaptureMode mode)
    METHOD("13capture_beginESt4pairIyyE21cudaStreamCaptureMode");
void destroy(Graph *graph) METHOD("D1Ev");

void construct_2_6(Graph *graph) {
    (void)graph;
}

void construct_2_8(Graph *graph, bool keeps) {
    (void)graph, (void)keeps;
}

void construct_2_16(Graph *graph, bool keeps, long states) {
    (void)graph, (void)keeps, (void)states;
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

/* Every object has the same address. A release after 2.16 has a constructor that Shunt lacks. */
void torch_begin_capture(CUstream stream, int minor, bool keeps, bool debugs) {
    static Graph graph;
    graph.stream = stream;
    if (minor < 8)
        construct_2_6(&graph);
    else if (minor < 16)
        construct_2_8(&graph, keeps);
    else if (minor == 16)
        construct_2_16(&graph, keeps, 8);
    if (debugs)
        debug(&graph);
    begin(&graph, 0, 0, CU_STREAM_CAPTURE_MODE_GLOBAL);
    destroy(&graph);
}
