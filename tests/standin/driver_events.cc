// The stand-in libcuda.so.1: events, which are done at once, and the order that they give to
// streams.
#include "tests/standin/driver.h"

#include <algorithm>
#include <atomic>
#include <list>
#include <map>
#include <mutex>

// For each stream, the latest of its marks that some point in the work comes after.
using Marks = std::map<CUstream, long>;

struct CUevent_st {
    int64_t nanoseconds;
    unsigned long long capture;
    Marks marks;
};

namespace {

struct Streams {
    std::mutex lock;
    std::list<CUevent_st> events;
    std::map<CUstream, Marks> marks;
    std::map<long, CUstream> marked;
};

Streams &streams = *new Streams; // outlives threads that launch during exit
std::atomic<bool> events_pending;

} // namespace

long standin_mark(CUstream stream) {
    std::lock_guard<std::mutex> guard(streams.lock);
    long mark = static_cast<long>(streams.marked.size()) + 1;
    streams.marked[mark] = stream;
    return streams.marks[stream][stream] = mark;
}

bool standin_follows(CUstream stream, long mark) {
    std::lock_guard<std::mutex> guard(streams.lock);
    return streams.marks[stream][streams.marked.at(mark)] >= mark;
}

void standin_set_events_pending(bool pending) {
    events_pending = pending;
}

CUresult cuEventCreate(CUevent *event, unsigned) {
    std::lock_guard<std::mutex> guard(streams.lock);
    *event = &streams.events.emplace_back();
    return succeed();
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    if (injected_failure())
        return CUDA_ERROR_UNKNOWN;
    std::lock_guard<std::mutex> guard(streams.lock);
    *event = {standin_advance_clock(0), capture_of(stream), streams.marks[stream]};
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
    if (injected_failure())
        return CUDA_ERROR_UNKNOWN;
    std::lock_guard<std::mutex> guard(streams.lock);
    if (capture_of(stream) && capture_of(stream) != event->capture)
        return CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
    join_capture(stream, event->capture);
    for (auto [other, mark] : event->marks)
        streams.marks[stream][other] = std::max(streams.marks[stream][other], mark);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent) {
    note_unsafe_under_capture();
    return events_pending ? CUDA_ERROR_NOT_READY : succeed();
}

CUresult cuEventSynchronize(CUevent) {
    return succeed();
}

CUresult cuCtxSynchronize() {
    return device_fault() ? device_fault() : succeed();
}

CUresult cuCtxSynchronize_v2(CUcontext) {
    return cuCtxSynchronize();
}

CUresult cuStreamSynchronize(CUstream) {
    return cuCtxSynchronize();
}

CUresult cuStreamQuery(CUstream) {
    return events_pending ? CUDA_ERROR_NOT_READY : cuCtxSynchronize();
}

CUresult cuLaunchHostFunc(CUstream, CUhostFn function, void *argument) {
    function(argument);
    return CUDA_SUCCESS;
}

#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    *milliseconds = static_cast<float>(end->nanoseconds - start->nanoseconds) / 1e6f;
    return succeed();
}
