// The stand-in libcuda.so.1: modules, kernels and launches. Shunt's kernels run on the CPU.
#include "tests/standin/driver.h"
#include "tests/standin/grid.h"

#include <atomic>
#include <cstring>
#include <list>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

struct CUfunc_st {
    std::string name;
    std::vector<size_t> parameter_bytes;
    const CpuKernel *cpu = nullptr; // null for a vendor's kernel
    unsigned long long context = 0;
    bool loaded = false;
    unsigned most_shared_bytes = 48 << 10;
    unsigned cluster = 1;
};

namespace {

std::atomic<long> launches;
std::atomic<CUresult> next_error, fault;
std::atomic<bool> next_error_is_fault;
std::atomic<int> asserts;
std::atomic<int64_t> clock_ns{1};
void (*run_vendor_kernel)(const char *, void **);
thread_local const char *last_kernel = "";
thread_local CUstream last_stream;

CUfunction keep(CUfunc_st function) {
    static std::mutex lock;
    static auto *functions = new std::list<CUfunc_st>; // outlives threads that launch during exit
    std::lock_guard<std::mutex> guard(lock);
    return &functions->emplace_back(std::move(function));
}

// Packed parameters are cut into the kernel's own, each of which starts at a multiple of eight.
std::vector<void *> unpack(CUfunction function, void **extra) {
    std::vector<void *> arguments;
    char *next = static_cast<char *>(extra[extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER ? 1 : 3]);
    for (size_t bytes : function->parameter_bytes)
        arguments.push_back(std::exchange(next, next + (bytes + 7) / 8 * 8));
    return arguments;
}

CUresult check_vendor_launch(CUfunction function, dim3 grid, unsigned threads, unsigned shared) {
    if (CUresult error = fault ? fault.load() : next_error.exchange(CUDA_SUCCESS)) {
        fault = next_error_is_fault ? error : CUDA_SUCCESS;
        return error;
    }
    bool is_legal = grid.x && grid.y && grid.y < 65536 && grid.x % function->cluster == 0 &&
                    threads <= 1024 && shared <= function->most_shared_bytes;
    return is_legal ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

} // namespace

CUresult device_fault() {
    return fault;
}

void standin_fail_launch(CUresult error, bool is_fault) {
    next_error_is_fault = is_fault;
    next_error = error;
}

void standin_fail_assert() {
    asserts++;
}

int standin_take_asserts() {
    return asserts.exchange(0);
}

void standin_replace_kernel(CUkernel kernel, const char *name, int parameter_count,
                            const size_t *parameter_bytes) {
    *reinterpret_cast<CUfunction>(kernel) = {name,
                                             {parameter_bytes, parameter_bytes + parameter_count}};
}

void standin_require_cluster(CUkernel kernel, unsigned blocks) {
    reinterpret_cast<CUfunction>(kernel)->cluster = blocks;
}

CUkernel standin_add_kernel(const char *name, int parameter_count, const size_t *parameter_bytes) {
    return reinterpret_cast<CUkernel>(
        keep({name, {parameter_bytes, parameter_bytes + parameter_count}}));
}

void standin_set_vendor_kernels(void (*run)(const char *, void **)) {
    run_vendor_kernel = run;
}

int64_t standin_advance_clock(int64_t nanoseconds) {
    return clock_ns += nanoseconds;
}

long standin_launch_count() {
    return launches;
}
const char *standin_last_kernel() {
    return last_kernel;
}
CUstream standin_last_stream() {
    return last_stream;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    const unsigned fatbin_magic = 0xba55ed50;
    note_unsafe_under_capture();
    if (injected_failure() || memcmp(image, &fatbin_magic, sizeof fatbin_magic) != 0)
        return CUDA_ERROR_INVALID_IMAGE;
    *module = static_cast<CUmodule>(const_cast<void *>(image));
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule) {
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule, const char *name) {
    const CpuKernel *cpu = grid_find(name);
    if (injected_failure() || !cpu)
        return CUDA_ERROR_NOT_FOUND;
    *function = keep({name, {}, cpu, current_context_id()});
    return CUDA_SUCCESS;
}

CUresult cuFuncLoad(CUfunction function) {
    function->loaded = !injected_failure();
    return function->loaded ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    if (injected_failure() || attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    function->most_shared_bytes = value;
    return CUDA_SUCCESS;
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                              CUdevice) {
    return cuFuncSetAttribute(reinterpret_cast<CUfunction>(kernel), attribute, value);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction) {
    if (injected_failure() || attribute != CU_FUNC_ATTRIBUTE_PTX_VERSION)
        return CUDA_ERROR_INVALID_VALUE;
    *value = 90;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function) {
    if (injected_failure() || !function)
        return CUDA_ERROR_INVALID_HANDLE;
    *name = function->name.c_str();
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *bytes) {
    if (injected_failure())
        return CUDA_ERROR_UNKNOWN;
    if (!current_context_id())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (index >= function->parameter_bytes.size())
        return CUDA_ERROR_INVALID_VALUE;
    *offset = 0;
    *bytes = function->parameter_bytes[index];
    return CUDA_SUCCESS;
}

CUresult cuKernelGetName(const char **name, CUkernel kernel) {
    return cuFuncGetName(name, reinterpret_cast<CUfunction>(kernel));
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *bytes) {
    return cuFuncGetParamInfo(reinterpret_cast<CUfunction>(kernel), index, offset, bytes);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra) {
    if (const CpuKernel *cpu = function->cpu) {
        int threads = block_x * block_y * block_z;
        if (injected_failure() || !function->loaded || function->context != current_context_id() ||
            !grid_x || !threads || threads > cpu->max_threads ||
            shared_bytes > function->most_shared_bytes)
            return CUDA_ERROR_INVALID_VALUE;
        const uint32_t *permit = *static_cast<const uint32_t **>(arguments[0]);
        if (!permit || *permit)
            grid_run(*cpu, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes,
                     arguments[1]);
    } else if (CUresult error = check_vendor_launch(function, {grid_x, grid_y, grid_z},
                                                    block_x * block_y * block_z, shared_bytes)) {
        return error;
    } else if (run_vendor_kernel) {
        run_vendor_kernel(function->name.c_str(),
                          extra ? unpack(function, extra).data() : arguments);
    }
    note_captured(stream, CU_GRAPH_NODE_TYPE_KERNEL);
    if (function->name == "shunt_hold" || function->name == "shunt_step_clock")
        return CUDA_SUCCESS;
    launches++;
    last_kernel = function->name.c_str();
    last_stream = stream;
    return CUDA_SUCCESS;
}
