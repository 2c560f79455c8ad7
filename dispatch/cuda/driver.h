/* Takes the CUDA driver's functions from the copy that the job has loaded. Shunt makes no runtime
 * call of its own on the launch path, because a failed one would show up in the job's
 * cudaGetLastError. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

/* cuda.h turns some names into versioned ones, and the lookup uses those. The newest function here
 * dates from CUDA 12.4. */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuCtxFromGreenCtx)                                                                           \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxGetId)                                                                                  \
    X(cuCtxSetCurrent)                                                                             \
    X(cuCtxSynchronize)                                                                            \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetName)                                                                             \
    X(cuEventCreate)                                                                               \
    X(cuEventElapsedTime)                                                                          \
    X(cuEventQuery)                                                                                \
    X(cuEventRecord)                                                                               \
    X(cuFuncGetAttribute)                                                                          \
    X(cuFuncGetName)                                                                               \
    X(cuFuncGetParamInfo)                                                                          \
    X(cuFuncLoad)                                                                                  \
    X(cuFuncSetAttribute)                                                                          \
    X(cuGraphChildGraphNodeGetGraph)                                                               \
    X(cuGraphDestroy)                                                                              \
    X(cuGraphExecDestroy)                                                                          \
    X(cuGraphExecGetFlags)                                                                         \
    X(cuGraphGetNodes)                                                                             \
    X(cuGraphInstantiate)                                                                          \
    X(cuGraphKernelNodeGetAttribute)                                                               \
    X(cuGraphKernelNodeGetParams)                                                                  \
    X(cuGraphKernelNodeSetAttribute)                                                               \
    X(cuGraphKernelNodeSetParams)                                                                  \
    X(cuGraphMemsetNodeGetParams)                                                                  \
    X(cuGraphMemsetNodeSetParams)                                                                  \
    X(cuGraphNodeGetDependencies)                                                                  \
    X(cuGraphNodeGetType)                                                                          \
    X(cuKernelGetName)                                                                             \
    X(cuKernelGetParamInfo)                                                                        \
    X(cuLaunchKernel)                                                                              \
    X(cuLaunchKernelEx)                                                                            \
    X(cuMemAddressReserve)                                                                         \
    X(cuMemAlloc)                                                                                  \
    X(cuMemCreate)                                                                                 \
    X(cuMemGetAddressRange)                                                                        \
    X(cuMemGetAllocationGranularity)                                                               \
    X(cuMemGetInfo)                                                                                \
    X(cuMemHostGetDevicePointer)                                                                   \
    X(cuMemHostRegister)                                                                           \
    X(cuMemMap)                                                                                    \
    X(cuMemRelease)                                                                                \
    X(cuMemSetAccess)                                                                              \
    X(cuMemUnmap)                                                                                  \
    X(cuMemsetD2D8Async)                                                                           \
    X(cuMemsetD32Async)                                                                            \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleLoadData)                                                                            \
    X(cuPointerGetAttributes)                                                                      \
    X(cuStreamBeginCapture)                                                                        \
    X(cuStreamCreate)                                                                              \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamEndCapture)                                                                          \
    X(cuStreamGetCaptureInfo)                                                                      \
    X(cuStreamGetCtx)                                                                              \
    X(cuStreamGetFlags)                                                                            \
    X(cuStreamGetId)                                                                               \
    X(cuStreamIsCapturing)                                                                         \
    X(cuStreamQuery)                                                                               \
    X(cuStreamSynchronize)                                                                         \
    X(cuStreamWaitEvent)                                                                           \
    X(cuTensorMapEncodeTiled)                                                                      \
    X(cuThreadExchangeStreamCaptureMode)

/* The newer form of this one came with CUDA 12.8. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);

#define DRIVER_POINTER(name) __typeof__(name) *(name);
typedef struct {
    DRIVER_FUNCTIONS(DRIVER_POINTER)
} Driver;
#undef DRIVER_POINTER

extern Driver driver;

/* Returns true once `driver` is filled in. A driver that lacks a function gets one warning. */
bool driver_load(void);

/* An error counts as capturing. Ask this before any other question about a stream. */
bool driver_is_capturing(CUstream stream);

/* Between these two, this thread's calls cannot break a capture, its own or another thread's. */
bool driver_relax_capture(CUstreamCaptureMode *earlier);
void driver_restore_capture(CUstreamCaptureMode earlier);

/* Lists a graph's nodes in an array to free. After a failure the list is empty. */
bool driver_graph_nodes(CUgraph graph, CUgraphNode **nodes, size_t *count);
