// What the files of the stand-in driver share.
#pragma once

#include "tests/standin/standin.h"

// Every driver function that Shunt uses asks this first.
bool injected_failure();

inline CUresult succeed() {
    return injected_failure() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

// The error that a kernel has left in the context, or CUDA_SUCCESS.
CUresult device_fault();

// For calls that a capture in global mode forbids, unless the thread is in relaxed mode.
void note_unsafe_under_capture();

unsigned long long current_context_id();

// The capture that the stream is part of, begun by cuStreamBeginCapture; or 0.
unsigned long long capture_of(CUstream stream);
bool any_capture_is_open();

// Adds a node to the stream's graph, if it is being captured. `address` is a memset's.
void note_captured(CUstream stream, CUgraphNodeType type, CUdeviceptr address = 0);

// Points to the nodes that the stream's next one will follow, and returns their number.
size_t leaves_of(CUstream stream, const CUgraphNode **leaves);

// A stream that waits for an event of a capture joins that capture.
void join_capture(CUstream stream, unsigned long long capture);
