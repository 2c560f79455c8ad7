#include "hooks/cuda/driver_roles.h"

#include "hooks/cuda/driver_thunks.h"
#include "shim/text.h"

#include <string.h>

/* cuda.h defines some names as macros, so they are only quoted. */
#define HARMLESS(name)                                                                             \
    { #name }
#define HOOKED(name, hook)                                                                         \
    { #name, hook }
#define BARRIER(name, hook)                                                                        \
    { #name, hook, true, REACH_ANYWHERE, FORGETS_MEMORY }
#define FRESH(name, hook)                                                                          \
    { #name, hook, true, REACH_NOTHING }
#define IN_STREAM(name, argument, hook)                                                            \
    { #name, hook, true, REACH_STREAM, FORGETS_NOTHING, argument }
#define REVOKES(name, hook)                                                                        \
    { #name, hook, true, REACH_ANYWHERE, FORGETS_ALL }
#define ENDS_STREAM(name)                                                                          \
    { #name, NULL, true, REACH_STREAM, FORGETS_ALL }
#define ENDS_CONTEXT(name, hook)                                                                   \
    { #name, hook, true, REACH_ANYWHERE, FORGETS_ALL, 0, true }

static const DriverRole roles[] = {
    /* These neither see nor change what a queued call does. An event's record is a barrier, so a
     * question about that event need not be one. */
    HARMLESS(cuCtxGetApiVersion),
    HARMLESS(cuCtxGetCurrent),
    HARMLESS(cuCtxGetDevResource),
    HARMLESS(cuCtxGetDevice),
    HARMLESS(cuCtxGetDevice_v2),
    HARMLESS(cuCtxGetFlags),
    HARMLESS(cuCtxGetId),
    HARMLESS(cuCtxGetLimit),
    HARMLESS(cuCtxGetStreamPriorityRange),
    HARMLESS(cuCtxPopCurrent_v2),
    HARMLESS(cuCtxPushCurrent_v2),
    HARMLESS(cuCtxSetCurrent),
    HARMLESS(cuDeviceCanAccessPeer),
    HARMLESS(cuDeviceGet),
    HARMLESS(cuDeviceGetAttribute),
    HARMLESS(cuDeviceGetCount),
    HARMLESS(cuDeviceGetName),
    HARMLESS(cuDeviceGetPCIBusId),
    HARMLESS(cuDeviceGetUuid),
    HARMLESS(cuDeviceGetUuid_v2),
    HARMLESS(cuDevicePrimaryCtxGetState),
    HARMLESS(cuDeviceTotalMem_v2),
    HARMLESS(cuDriverGetVersion),
    HARMLESS(cuEventDestroy_v2),
    HARMLESS(cuEventElapsedTime),
    HARMLESS(cuEventElapsedTime_v2),
    HARMLESS(cuEventQuery),
    HARMLESS(cuFuncGetModule),
    HARMLESS(cuFuncGetName),
    HARMLESS(cuFuncGetParamInfo),
    HARMLESS(cuGetErrorName),
    HARMLESS(cuGetErrorString),
    HARMLESS(cuInit),
    HARMLESS(cuKernelGetName),
    HARMLESS(cuKernelGetParamInfo),
    HARMLESS(cuMemGetAddressRange_v2),
    HARMLESS(cuMemGetAllocationGranularity),
    HARMLESS(cuMemHostGetDevicePointer_v2),
    HARMLESS(cuPointerGetAttribute),
    HARMLESS(cuPointerGetAttributes),
    HARMLESS(cuStreamGetAttribute),
    HARMLESS(cuStreamGetCaptureInfo),
    HARMLESS(cuStreamGetCaptureInfo_v2),
    HARMLESS(cuStreamGetCaptureInfo_v3),
    HARMLESS(cuStreamGetCtx),
    HARMLESS(cuStreamGetCtx_v2),
    HARMLESS(cuStreamGetDevResource),
    HARMLESS(cuStreamGetDevice),
    HARMLESS(cuStreamGetFlags),
    HARMLESS(cuStreamGetGreenCtx),
    HARMLESS(cuStreamGetId),
    HARMLESS(cuStreamGetPriority),
    HARMLESS(cuStreamIsCapturing),
    HARMLESS(cuTensorMapEncodeIm2col),
    HARMLESS(cuTensorMapEncodeTiled),
    HARMLESS(cuTensorMapReplaceAddress),
    HARMLESS(cuThreadExchangeStreamCaptureMode),
    /* Nor do these. Some take device memory, by loading a kernel on first use. */
    HOOKED(cuEventCreate, driver_allocate),
    HOOKED(cuFuncGetAttribute, driver_allocate),
    HOOKED(cuKernelGetAttribute, driver_allocate),
    HOOKED(cuKernelGetFunction, driver_allocate),
    HOOKED(cuOccupancyMaxActiveBlocksPerMultiprocessor, driver_allocate),
    HOOKED(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, driver_allocate),
    HOOKED(cuOccupancyMaxActiveClusters, driver_allocate),
    HOOKED(cuGetProcAddress, driver_get_address),
    HOOKED(cuGetProcAddress_v2, driver_get_address),
    HOOKED(cuGetExportTable, driver_get_table),
    /* These hooks queue the call, or make their own barrier. */
    {"cuCtxSynchronize_v2", driver_synchronize, .waits = true},
    HOOKED(cuLaunchKernel, driver_launch),
    HOOKED(cuLaunchKernelEx, driver_launch_extended),
    HOOKED(cuMemsetD8Async, driver_fill_bytes),
    HOOKED(cuMemsetD16Async, driver_fill),
    HOOKED(cuMemsetD32Async, driver_fill),
    HOOKED(cuMemsetD2D8Async, driver_fill_rows),
    HOOKED(cuMemsetD2D16Async, driver_fill_rows),
    HOOKED(cuMemsetD2D32Async, driver_fill_rows),
    HOOKED(cuMemcpyDtoDAsync_v2, driver_copy),
    HOOKED(cuFuncSetAttribute, driver_set_function_attribute),
    HOOKED(cuKernelSetAttribute, driver_set_kernel_attribute),
    /* From here on each is a barrier. These first ones can go ahead of a queue that has backed up.
     */
    FRESH(cuArray3DCreate_v2, driver_allocate),
    FRESH(cuArrayCreate_v2, driver_allocate),
    FRESH(cuCtxCreate_v2, driver_allocate),
    FRESH(cuCtxCreate_v3, driver_allocate),
    FRESH(cuCtxCreate_v4, driver_allocate),
    FRESH(cuCtxEnablePeerAccess, driver_allocate),
    FRESH(cuDevicePrimaryCtxRetain, driver_allocate),
    FRESH(cuFuncLoad, driver_allocate),
    FRESH(cuGreenCtxCreate, driver_allocate),
    FRESH(cuIpcGetMemHandle, driver_allocate),
    FRESH(cuLibraryGetGlobal, driver_allocate),
    FRESH(cuLibraryGetKernel, driver_allocate),
    FRESH(cuLibraryGetModule, driver_allocate),
    FRESH(cuLibraryLoadData, driver_allocate),
    FRESH(cuLibraryLoadFromFile, driver_allocate),
    FRESH(cuMemAllocPitch_v2, driver_allocate),
    FRESH(cuMemAlloc_v2, driver_allocate),
    FRESH(cuMemCreate, driver_allocate),
    FRESH(cuMemHostAlloc, driver_allocate),
    FRESH(cuMemHostRegister_v2, driver_allocate),
    FRESH(cuMemMap, driver_allocate),
    FRESH(cuMemSetAccess, driver_allocate),
    FRESH(cuMipmappedArrayCreate, driver_allocate),
    FRESH(cuModuleGetFunction, driver_allocate),
    FRESH(cuModuleGetGlobal_v2, driver_allocate),
    FRESH(cuModuleLoad, driver_allocate),
    FRESH(cuModuleLoadData, driver_allocate),
    FRESH(cuModuleLoadDataEx, driver_allocate),
    FRESH(cuModuleLoadFatBinary, driver_allocate),
    FRESH(cuMulticastBindMem, driver_allocate),
    FRESH(cuStreamCreate, driver_allocate),
    FRESH(cuStreamCreateWithPriority, driver_allocate),
    FRESH(cuMemGetInfo_v2, driver_report_memory),
    {"cuEventSynchronize", NULL, true, REACH_NOTHING, .waits = true},
    FRESH(cuFlushGPUDirectRDMAWrites, NULL),
    FRESH(cuIpcOpenMemHandle_v2, NULL),
    FRESH(cuMemAddressReserve, NULL),
    FRESH(cuMemAllocHost_v2, NULL),
    FRESH(cuMemExportToShareableHandle, NULL),
    FRESH(cuMemGetHandleForAddressRange, NULL),
    FRESH(cuMemImportFromShareableHandle, NULL),
    FRESH(cuMemRetainAllocationHandle, NULL),
    FRESH(cuPointerSetAttribute, NULL),
    {"cuCtxSynchronize", NULL, true, REACH_CONTEXT, .waits = true},
    IN_STREAM(cuEventRecord, 1, NULL),
    IN_STREAM(cuEventRecordWithFlags, 1, NULL),
    IN_STREAM(cuGraphLaunch, 1, driver_launch_graph),
    IN_STREAM(cuLaunchCooperativeKernel, 8, driver_allocate),
    IN_STREAM(cuLaunchHostFunc, 0, NULL),
    IN_STREAM(cuMemAllocAsync, 2, driver_allocate),
    IN_STREAM(cuMemAllocFromPoolAsync, 3, driver_allocate),
    IN_STREAM(cuMemcpyAsync, 3, NULL),
    IN_STREAM(cuMemcpyDtoHAsync_v2, 3, NULL),
    IN_STREAM(cuMemcpyHtoDAsync_v2, 3, NULL),
    IN_STREAM(cuMemcpyPeerAsync, 5, NULL),
    IN_STREAM(cuStreamAddCallback, 0, NULL),
    IN_STREAM(cuStreamBatchMemOp_v2, 0, NULL),
    IN_STREAM(cuStreamQuery, 0, NULL),
    {"cuStreamSynchronize", NULL, true, REACH_STREAM, .waits = true},
    IN_STREAM(cuStreamWaitEvent, 0, NULL),
    IN_STREAM(cuStreamWaitValue32_v2, 0, NULL),
    IN_STREAM(cuStreamWaitValue64_v2, 0, NULL),
    IN_STREAM(cuStreamWriteValue32_v2, 0, NULL),
    IN_STREAM(cuStreamWriteValue64_v2, 0, NULL),
    /* After these, the driver may refuse a launch that it accepted before. */
    ENDS_STREAM(cuStreamDestroy),
    ENDS_STREAM(cuStreamDestroy_v2),
    REVOKES(cuCtxDetach, NULL),
    REVOKES(cuCtxSetLimit, driver_allocate),
    REVOKES(cuLibraryUnload, NULL),
    REVOKES(cuModuleUnload, NULL),
    ENDS_CONTEXT(cuCtxDestroy, driver_destroy_context),
    ENDS_CONTEXT(cuCtxDestroy_v2, driver_destroy_context),
    ENDS_CONTEXT(cuGreenCtxDestroy, driver_destroy_green_context),
    ENDS_CONTEXT(cuDevicePrimaryCtxRelease, driver_end_primary_context),
    ENDS_CONTEXT(cuDevicePrimaryCtxRelease_v2, driver_end_primary_context),
    ENDS_CONTEXT(cuDevicePrimaryCtxReset, driver_end_primary_context),
    ENDS_CONTEXT(cuDevicePrimaryCtxReset_v2, driver_end_primary_context),
    /* These keep graphs that use scratch in order. */
    BARRIER(cuStreamBeginCapture, driver_begin_capture),
    BARRIER(cuStreamBeginCapture_v2, driver_begin_capture),
    BARRIER(cuStreamBeginCaptureToGraph, driver_begin_capture),
    BARRIER(cuStreamEndCapture, driver_end_capture),
    BARRIER(cuGraphInstantiate, driver_instantiate_graph),
    BARRIER(cuGraphInstantiate_v2, driver_instantiate_graph),
    BARRIER(cuGraphInstantiateWithFlags, driver_instantiate_graph),
    BARRIER(cuGraphInstantiateWithParams, driver_instantiate_graph),
    BARRIER(cuGraphExecUpdate, driver_update_graph_v1),
    BARRIER(cuGraphExecUpdate_v2, driver_update_graph),
    BARRIER(cuGraphExecDestroy, driver_destroy_graph),
    BARRIER(cuGraphUpload, driver_use_graph),
    /* A change to one node of an executable graph can take device memory too. */
    BARRIER(cuGraphExecBatchMemOpNodeSetParams, driver_allocate),
    BARRIER(cuGraphExecChildGraphNodeSetParams, driver_allocate),
    BARRIER(cuGraphExecEventRecordNodeSetEvent, driver_allocate),
    BARRIER(cuGraphExecEventWaitNodeSetEvent, driver_allocate),
    BARRIER(cuGraphExecExternalSemaphoresSignalNodeSetParams, driver_allocate),
    BARRIER(cuGraphExecExternalSemaphoresWaitNodeSetParams, driver_allocate),
    BARRIER(cuGraphExecHostNodeSetParams, driver_allocate),
    BARRIER(cuGraphExecKernelNodeSetParams, driver_allocate),
    BARRIER(cuGraphExecKernelNodeSetParams_v2, driver_allocate),
    BARRIER(cuGraphExecMemcpyNodeSetParams, driver_allocate),
    BARRIER(cuGraphExecMemsetNodeSetParams, driver_allocate),
    BARRIER(cuGraphExecNodeSetParams, driver_allocate),
    BARRIER(cuGraphNodeSetEnabled, driver_allocate),
};

static const DriverRole known_role = BARRIER(, NULL);
/* A function that a later driver has added could do anything. */
static const DriverRole unknown_role = REVOKES(, NULL);

const DriverRole driver_private_role = {.is_barrier = true, .hides_failure = true};

static size_t stem_length(const char *name) {
    const char *suffix = strrchr(name, '_');
    bool is_per_thread = suffix && (!strcmp(suffix, "_ptsz") || !strcmp(suffix, "_ptds"));
    return is_per_thread ? (size_t)(suffix - name) : strlen(name);
}

bool driver_name_is_per_thread(const char *name) {
    return name[stem_length(name)];
}

const DriverRole *driver_role_of(const char *name) {
    size_t length = stem_length(name);
    for (const DriverRole *role = roles; role < roles + COUNT_OF(roles); role++)
        if (!strncmp(role->name, name, length) && !role->name[length])
            return role;
    return driver_name_is_known(name) ? &known_role : &unknown_role;
}
