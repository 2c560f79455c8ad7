// The stand-in libcuda.so.1: memory, which is the host's, and events, which are always done.
#include "tests/standin/driver.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>

namespace {

constexpr size_t total_bytes = size_t{80} << 30;
std::atomic<size_t> free_bytes{total_bytes};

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
    if (injected_failure() || bytes > free_bytes || posix_memalign(&memory, 256, bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    free_bytes -= bytes;
    memset(memory, 0xff, bytes); // NaN in every float type
    *address = reinterpret_cast<CUdeviceptr>(memory);
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *pages, size_t, unsigned) {
    note_unsafe_under_capture();
    std::lock_guard<std::mutex> guard(registry_lock);
    return !injected_failure() && registered.insert(pages).second ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *pages, unsigned) {
    std::lock_guard<std::mutex> guard(registry_lock);
    *address = reinterpret_cast<CUdeviceptr>(pages);
    return registered.count(pages) ? succeed() : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream) {
    if (injected_failure())
        return CUDA_ERROR_UNKNOWN;
    std::fill_n(reinterpret_cast<unsigned *>(address), count, value);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned) {
    *event = reinterpret_cast<CUevent>(&free_bytes);
    return succeed();
}

CUresult cuEventRecord(CUevent, CUstream) {
    return succeed();
}

CUresult cuEventQuery(CUevent) {
    note_unsafe_under_capture();
    return succeed();
}
