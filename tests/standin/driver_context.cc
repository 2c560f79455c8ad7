// The stand-in libcuda.so.1: devices, contexts, capture and injected failures.
#include "tests/standin/driver.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <utility>

namespace {

struct Context {
    unsigned long long id;
    char model[64];
    int compute_capability;
    CUdevice device;
};

constexpr Context first_context = {1, "NVIDIA H100 (stand-in)", 90};
thread_local Context context = first_context;
std::mutex contexts_lock;
auto &contexts = *new std::map<unsigned long long, Context>; // outlives threads that run at exit
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
std::atomic<unsigned long long> last_context_id{1};
std::atomic<unsigned long long> ended_context{~0ULL};
std::atomic<bool> any_capturing;
std::atomic<CUstream> capturing_stream;
std::atomic<long> capture_violations;
std::atomic<long> calls_before_failure{-1};

template <class T> CUresult answer(T *out, T value) {
    if (injected_failure())
        return CUDA_ERROR_UNKNOWN;
    *out = value;
    return CUDA_SUCCESS;
}

bool is_capturing(CUstream stream) {
    return (any_capturing && stream == capturing_stream) || capture_of(stream);
}

void keep_context() {
    std::lock_guard<std::mutex> guard(contexts_lock);
    contexts[context.id] = context;
}

// A context's handle is its id, so that any thread can ask about it.
CUcontext handle_of(unsigned long long id) {
    return reinterpret_cast<CUcontext>(id);
}

} // namespace

bool injected_failure() {
    return calls_before_failure >= 0 && calls_before_failure-- == 0;
}

void note_unsafe_under_capture() {
    if ((any_capturing || any_capture_is_open()) && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED)
        capture_violations++;
}

unsigned long long current_context_id() {
    return context.id;
}

long standin_fail_after(long calls) {
    return calls_before_failure.exchange(calls);
}
long standin_capture_violations() {
    return capture_violations;
}

void standin_new_context(const char *model, int compute_capability) {
    context = {++last_context_id, "", compute_capability};
    snprintf(context.model, sizeof context.model, "%s", model);
    keep_context();
}

void standin_set_device(CUdevice device) {
    context.device = device;
    keep_context();
}

void standin_set_capturing(CUstream stream, bool capturing) {
    capturing_stream = stream;
    any_capturing = capturing;
}

CUresult cuInit(unsigned) {
    return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *primary, CUdevice) {
    return answer(primary, handle_of(context.id));
}
CUresult cuCtxSetCurrent(CUcontext handle) {
    std::lock_guard<std::mutex> guard(contexts_lock);
    auto found = contexts.find(reinterpret_cast<unsigned long long>(handle));
    context = !handle ? Context{} : found == contexts.end() ? first_context : found->second;
    return CUDA_SUCCESS;
}
CUresult cuCtxGetCurrent(CUcontext *current) {
    return answer(current, handle_of(context.id));
}
CUresult cuCtxGetId(CUcontext handle, unsigned long long *id) {
    if (handle == handle_of(ended_context))
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return answer(id, handle ? reinterpret_cast<unsigned long long>(handle) : context.id);
}
CUresult cuCtxDestroy(CUcontext) {
    return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxReset(CUdevice) {
    ended_context = context.id;
    context.id = ++last_context_id;
    keep_context();
    return CUDA_SUCCESS;
}
CUresult cuCtxFromGreenCtx(CUcontext *, CUgreenCtx) {
    return CUDA_ERROR_NOT_SUPPORTED;
}
CUresult cuCtxGetDevice(CUdevice *device) {
    return answer(device, context.device);
}

CUresult cuDeviceGetName(char *name, int length, CUdevice) {
    snprintf(name, length, "%s", context.model);
    return injected_failure() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return answer(value, context.compute_capability / 10);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return answer(value, context.compute_capability % 10);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return answer(value, 132);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        return answer(value, 227 << 10);
    case CU_DEVICE_ATTRIBUTE_MPS_ENABLED:
        return answer(value, int{getenv("CUDA_MPS_PIPE_DIRECTORY") != nullptr});
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    return answer(status, is_capturing(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                               : CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                CUgraph *, const CUgraphNode **leaves, const CUgraphEdgeData **,
                                size_t *count) {
    if (id)
        *id = capture_of(stream);
    if (leaves)
        *count = leaves_of(stream, leaves);
    return cuStreamIsCapturing(stream, status);
}

CUresult cuStreamGetCtx(CUstream, CUcontext *owner) {
    return cuCtxGetCurrent(owner);
}

CUresult cuStreamGetFlags(CUstream stream, unsigned *flags) {
    bool blocks = reinterpret_cast<uintptr_t>(stream) < STANDIN_FIRST_NON_BLOCKING_STREAM;
    return answer(flags, unsigned{blocks ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING});
}

CUresult cuStreamCreate(CUstream *stream, unsigned) {
    static std::atomic<uintptr_t> last{STANDIN_FIRST_NON_BLOCKING_STREAM << 8};
    return answer(stream, reinterpret_cast<CUstream>(++last));
}

CUresult cuStreamDestroy(CUstream) {
    return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream stream, unsigned long long *id) {
    capture_violations += is_capturing(stream);
    return answer(id, reinterpret_cast<unsigned long long>(stream));
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    if (injected_failure())
        return CUDA_ERROR_UNKNOWN;
    std::swap(*mode, capture_mode);
    return CUDA_SUCCESS;
}
