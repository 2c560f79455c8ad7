// The stand-in libcuda.so.1: memory, which is the host's.
#include "tests/standin/driver.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <sys/mman.h>

namespace {

constexpr size_t page_bytes = 4096;
constexpr size_t total_bytes = size_t{80} << 30;
std::atomic<size_t> free_bytes{total_bytes};
std::atomic<size_t> host_bytes;

std::mutex registry_lock;
std::set<void *> registered;
std::map<CUdeviceptr, size_t> allocations;

} // namespace

static bool take_device_memory(size_t bytes) {
    size_t before = free_bytes;
    while (before >= bytes && !free_bytes.compare_exchange_weak(before, before - bytes))
        continue;
    return before >= bytes;
}

size_t standin_host_bytes() {
    return host_bytes;
}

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
    if (injected_failure() || !take_device_memory(bytes) ||
        posix_memalign(&memory, page_bytes, bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    memset(memory, 0xff, bytes); // NaN in every float type
    *address = reinterpret_cast<CUdeviceptr>(memory);
    std::lock_guard<std::mutex> guard(registry_lock);
    allocations[*address] = bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *bytes, CUdeviceptr address) {
    std::lock_guard<std::mutex> guard(registry_lock);
    auto found = allocations.upper_bound(address);
    if (found == allocations.begin())
        return CUDA_ERROR_NOT_FOUND;
    --found;
    *base = found->first;
    *bytes = found->second;
    return address - *base < *bytes ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static bool overruns(CUdeviceptr address, size_t bytes) {
    CUdeviceptr base;
    size_t size;
    return !cuMemGetAddressRange(&base, &size, address) && bytes > base + size - address;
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

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream stream) {
    if (injected_failure())
        return CUDA_ERROR_UNKNOWN;
    note_captured(stream, CU_GRAPH_NODE_TYPE_MEMSET, address);
    // `shunt tune` clears hundreds of megabytes before each timing. Dropped pages read as zero.
    if (value || address % page_bytes || count * sizeof value % page_bytes ||
        madvise(reinterpret_cast<void *>(address), count * sizeof value, MADV_DONTNEED))
        std::fill_n(reinterpret_cast<unsigned *>(address), count, value);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream) {
    if (!address || overruns(address, bytes))
        return CUDA_ERROR_INVALID_VALUE;
    memset(reinterpret_cast<void *>(address), value, bytes);
    return CUDA_SUCCESS;
}

// All memory counts as the device's, apart from pages that were registered.
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *asked, void **answers,
                                CUdeviceptr address) {
    std::lock_guard<std::mutex> guard(registry_lock);
    bool on_host = registered.count(reinterpret_cast<void *>(address));
    for (unsigned i = 0; i < count; i++)
        if (asked[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *static_cast<unsigned *>(answers[i]) =
                on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    return succeed();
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
    std::lock_guard<std::mutex> guard(registry_lock);
    allocations.erase(address);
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

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) {
    return overruns(to, bytes) || overruns(from, bytes) ? CUDA_ERROR_INVALID_VALUE
                                                        : cuMemcpyDtoD(to, from, bytes);
}

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *,
                                       CUmemAllocationGranularity_flags) {
    *bytes = page_bytes;
    return succeed();
}

// A handle is its size, which is whole pages, plus 1 for host memory.
CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *where, unsigned long long) {
    note_unsafe_under_capture();
    bool on_host = where->location.type != CU_MEM_LOCATION_TYPE_DEVICE;
    if (injected_failure() || bytes % page_bytes || (!on_host && !take_device_memory(bytes)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    host_bytes += on_host ? bytes : 0;
    *handle = bytes + on_host;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    if (handle % 2)
        host_bytes -= handle - 1;
    else
        free_bytes += handle;
    return CUDA_SUCCESS;
}

// Touching an address that is reserved but not mapped is a crash, as on a GPU.
static void *reserve(CUdeviceptr address, size_t bytes) {
    return mmap(reinterpret_cast<void *>(address), bytes, PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t, CUdeviceptr,
                             unsigned long long) {
    *address = reinterpret_cast<CUdeviceptr>(reserve(0, bytes));
    return succeed();
}

CUresult cuMemMap(CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long) {
    return succeed();
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *, size_t) {
    void *memory = reinterpret_cast<void *>(address);
    if (injected_failure() || mprotect(memory, bytes, PROT_READ | PROT_WRITE))
        return CUDA_ERROR_UNKNOWN;
    memset(memory, 0xff, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
    note_unsafe_under_capture();
    return injected_failure() || reserve(address, bytes) == MAP_FAILED ? CUDA_ERROR_UNKNOWN
                                                                       : CUDA_SUCCESS;
}
