// The stand-in libcuda.so.1: memory, which is the host's, and events, which are done at once.
#include "tests/standin/driver.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <list>
#include <mutex>
#include <set>
#include <sys/mman.h>

namespace {

constexpr size_t page_bytes = 4096;
constexpr size_t total_bytes = size_t{80} << 30;
std::atomic<size_t> free_bytes{total_bytes};
std::atomic<bool> events_pending;

std::mutex registry_lock;
std::set<void *> registered;

CUresult succeed() {
    return injected_failure() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

} // namespace

void standin_set_free_memory(size_t bytes) {
    free_bytes = bytes;
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
    *free = free_bytes;
    *total = total_bytes;
    return succeed();
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    note_unsafe_under_capture();
    void *memory;
    if (injected_failure() || bytes > free_bytes || posix_memalign(&memory, page_bytes, bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    free_bytes -= bytes;
    memset(memory, 0xff, bytes); // NaN in every float type
    *address = reinterpret_cast<CUdeviceptr>(memory);
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *pages, size_t, unsigned) {
    note_unsafe_under_capture();
    std::lock_guard<std::mutex> guard(registry_lock);
    return !injected_failure() && registered.insert(pages).second ? CUDA_SUCCESS
                                                                  : CUDA_ERROR_UNKNOWN;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *pages, unsigned) {
    std::lock_guard<std::mutex> guard(registry_lock);
    *address = reinterpret_cast<CUdeviceptr>(pages);
    return registered.count(pages) ? succeed() : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream) {
    if (injected_failure())
        return CUDA_ERROR_UNKNOWN;
    // `shunt tune` clears hundreds of megabytes before each timing. Dropped pages read as zero.
    if (value || address % page_bytes || count * sizeof value % page_bytes ||
        madvise(reinterpret_cast<void *>(address), count * sizeof value, MADV_DONTNEED))
        std::fill_n(reinterpret_cast<unsigned *>(address), count, value);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD2D8Async(CUdeviceptr address, size_t pitch, unsigned char value, size_t width,
                           size_t rows, CUstream) {
    if (injected_failure() || width > pitch)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t row = 0; row < rows; row++)
        memset(reinterpret_cast<char *>(address) + row * pitch, value, width);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    free(reinterpret_cast<void *>(address));
    return succeed();
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
    memcpy(reinterpret_cast<void *>(to), from, bytes);
    return succeed();
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
    return cuMemcpyHtoD(reinterpret_cast<CUdeviceptr>(to), reinterpret_cast<void *>(from), bytes);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    return cuMemcpyHtoD(to, reinterpret_cast<void *>(from), bytes);
}

struct CUevent_st {
    int64_t nanoseconds;
};

CUresult cuEventCreate(CUevent *event, unsigned) {
    static auto *events = new std::list<CUevent_st>;
    std::lock_guard<std::mutex> guard(registry_lock);
    *event = &events->emplace_back();
    return succeed();
}

CUresult cuEventRecord(CUevent event, CUstream) {
    event->nanoseconds = standin_advance_clock(0);
    return succeed();
}

CUresult cuEventSynchronize(CUevent) {
    return succeed();
}

#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    *milliseconds = static_cast<float>(end->nanoseconds - start->nanoseconds) / 1e6f;
    return succeed();
}

void standin_set_events_pending(bool pending) {
    events_pending = pending;
}

CUresult cuEventQuery(CUevent) {
    note_unsafe_under_capture();
    return events_pending ? CUDA_ERROR_NOT_READY : succeed();
}
