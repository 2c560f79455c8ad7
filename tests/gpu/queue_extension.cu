/* An extension for the queue's tests, with a static runtime and a direct link to libcuda.
 *
 * Each action changes a buffer in a way that depends on the order of its calls, and leaves its work
 * ordered on the caller's stream. Most begin with a burst of launches, which the launcher is still
 * issuing when the next call arrives. A call that overtakes the queue then changes the result. */
#include <cuda.h>
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MUST(call) must((int)(call), #call)
#define ACTION(name) extern "C" void name(unsigned *buffer, cudaStream_t stream, unsigned salt)

constexpr int WORDS = 4096, BYTES = WORDS * 4, THREADS = 256, BLOCKS = WORDS / THREADS, BURST = 64;

static void must(int status, const char *call) {
    if (!status)
        return;
    fprintf(stderr, "%s failed with status %d\n", call, status);
    abort();
}

static __global__ void mix(unsigned *to, const unsigned *from, unsigned salt) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = (to[i] ^ to[i] >> 13) * 31 + from[i] * 2 + salt + i;
}

static void mix_into(unsigned *to, const unsigned *from, cudaStream_t stream, unsigned salt) {
    mix<<<BLOCKS, THREADS, 0, stream>>>(to, from, salt);
    MUST(cudaGetLastError());
}

extern "C" void launch_many(unsigned *buffer, cudaStream_t stream, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        mix_into(buffer, buffer, stream, i);
}

ACTION(burst) {
    for (int i = 0; i < BURST; i++)
        mix_into(buffer, buffer, stream, salt + i);
}

static void order(cudaStream_t first, cudaStream_t second) {
    cudaEvent_t event;
    MUST(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    MUST(cudaEventRecord(event, first));
    MUST(cudaStreamWaitEvent(second, event));
    MUST(cudaEventDestroy(event));
}

static void launch_with(decltype(&cuLaunchKernel) launch, unsigned *buffer, cudaStream_t stream,
                        unsigned salt) {
    cudaFunction_t function;
    MUST(cudaGetFuncBySymbol(&function, (void *)mix));
    void *arguments[] = {&buffer, &buffer, &salt};
    for (int i = 0; i < BURST; i++, salt++)
        MUST(launch(function, BLOCKS, 1, 1, THREADS, 1, 1, 0, stream, arguments, nullptr));
}

template <typename Function> static Function *entry_point(const char *name, int flags) {
    void *function;
    MUST(cudaGetDriverEntryPointByVersion(name, &function, 12000, flags, nullptr));
    return (Function *)function;
}
#define ENTRY_POINT(name, flags) entry_point<decltype(name)>(#name, flags)

ACTION(static_runtime) {
    burst(buffer, stream, salt);
    MUST(cudaMemsetAsync(buffer + salt % WORDS, salt, 4, stream));
    burst(buffer, stream, salt);
    MUST(cudaMemcpyAsync(buffer, buffer + WORDS / 2, 64, cudaMemcpyDeviceToDevice, stream));
}

ACTION(linked_driver) {
    launch_with(cuLaunchKernel, buffer, stream, salt);
    MUST(cuMemsetD2D16Async((CUdeviceptr)buffer, 512, salt, 3, 5, stream));
    burst(buffer, stream, salt);
    MUST(cuStreamWriteValue32(stream, (CUdeviceptr)(buffer + salt % WORDS), salt, 0));
    burst(buffer, stream, salt);
    MUST(cuMemcpyDtoDAsync((CUdeviceptr)buffer, (CUdeviceptr)(buffer + WORDS / 2), 64, stream));
}

ACTION(driver_entry_point) {
    launch_with(ENTRY_POINT(cuLaunchKernel, cudaEnableLegacyStream), buffer, stream, salt);
    MUST(ENTRY_POINT(cuMemsetD32Async, cudaEnableLegacyStream)((CUdeviceptr)buffer, salt, 3,
                                                               stream));
    burst(buffer, stream, salt);
    MUST(ENTRY_POINT(cuMemcpyAsync, cudaEnableLegacyStream)(
        (CUdeviceptr)buffer, (CUdeviceptr)(buffer + WORDS / 2), 64, stream));
}

ACTION(packed_parameters) {
    cudaFunction_t function;
    MUST(cudaGetFuncBySymbol(&function, (void *)mix));
    struct {
        unsigned *to, *from, salt;
    } packed = {buffer, buffer, salt};
    size_t bytes = 20;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     CU_LAUNCH_PARAM_END};
    for (int i = 0; i < BURST; i++, packed.salt++)
        MUST(cuLaunchKernel(function, BLOCKS, 1, 1, THREADS, 1, 1, 0, stream, nullptr, extra));
}

ACTION(cooperative_launch) {
    burst(buffer, stream, salt);
    void *arguments[] = {&buffer, &buffer, &salt};
    MUST(cudaLaunchCooperativeKernel((void *)mix, BLOCKS, THREADS, arguments, 0, stream));
}

/* The legacy stream and a per-thread stream wait for each other without events. */
ACTION(per_thread_stream) {
    order(stream, cudaStreamLegacy);
    burst(buffer, cudaStreamLegacy, salt);
    launch_with(ENTRY_POINT(cuLaunchKernel, cudaEnablePerThreadDefaultStream), buffer, 0, salt);
    burst(buffer, cudaStreamLegacy, salt);
    burst(buffer, cudaStreamPerThread, salt);
    order(cudaStreamPerThread, stream);
}

/* A blocking stream waits for the legacy one too. It is destroyed with its work unfinished. */
ACTION(passing_stream) {
    cudaStream_t passing;
    MUST(cudaStreamCreate(&passing));
    order(stream, cudaStreamLegacy);
    burst(buffer, cudaStreamLegacy, salt);
    burst(buffer, passing, salt);
    MUST(cudaStreamDestroy(passing));
    MUST(cudaDeviceSynchronize());
}

ACTION(pageable_memory) {
    unsigned words[WORDS];
    burst(buffer, stream, salt);
    MUST(cudaMemcpyAsync(words, buffer, BYTES, cudaMemcpyDeviceToHost, stream));
    MUST(cudaStreamSynchronize(stream));
    burst(buffer, stream, words[salt % WORDS]);
    MUST(cudaMemcpyAsync(buffer, words + WORDS / 2, BYTES / 2, cudaMemcpyHostToDevice, stream));
}

static void change_on_host(void *memory) {
    for (int i = 0; i < WORDS; i++)
        ((unsigned *)memory)[i] = ((unsigned *)memory)[i] * 7 + 1;
}

/* The caller frees `shared` with the last burst still queued. */
static void pass_through(unsigned *shared, unsigned *buffer, cudaStream_t stream, unsigned salt,
                         bool by_callback) {
    MUST(cudaMemcpyAsync(shared, buffer, BYTES, cudaMemcpyDefault, stream));
    burst(shared, stream, salt);
    if (by_callback) {
        MUST(cudaLaunchHostFunc(stream, change_on_host, shared));
    } else {
        while (cudaStreamQuery(stream) == cudaErrorNotReady)
            usleep(50);
        cudaGetLastError();
        change_on_host(shared);
    }
    burst(buffer, stream, salt);
    mix_into(buffer, shared, stream, salt);
}

static void through_pinned(unsigned *buffer, cudaStream_t stream, unsigned salt, bool by_callback) {
    unsigned *pinned;
    MUST(cudaMallocHost(&pinned, BYTES));
    pass_through(pinned, buffer, stream, salt, by_callback);
    MUST(cudaFreeHost(pinned));
}

ACTION(pinned_memory) {
    through_pinned(buffer, stream, salt, false);
}

ACTION(host_callback) {
    through_pinned(buffer, stream, salt, true);
}

ACTION(managed_memory) {
    unsigned *managed;
    MUST(cudaMallocManaged(&managed, BYTES));
    pass_through(managed, buffer, stream, salt, false);
    MUST(cudaFree(managed));
}

ACTION(pooled_memory) {
    unsigned *pooled;
    MUST(cudaMallocAsync(&pooled, BYTES, stream));
    MUST(cudaMemsetAsync(pooled, salt, BYTES, stream));
    burst(pooled, stream, salt);
    mix_into(buffer, pooled, stream, salt);
    MUST(cudaFreeAsync(pooled, stream));
}

/* The two modules' kernels differ in their parameters, and one may get the other's handle. */
ACTION(module_unload) {
    static const char form[] = R"(.version 8.0
        .target sm_80
        .address_size 64
        .visible .entry triple(%s .param .u64 word, .param .u32 salt) {
            .reg .u64 address;
            .reg .u32 value, more;
            ld.param.u64 address, [word];
            ld.param.u32 more, [salt];
            ld.global.u32 value, [address];
            mad.lo.u32 value, value, 3, more;
            st.global.u32 [address], value;
        })";
    char source[sizeof form + 64], unused[256] = {};
    bool padded = salt % 2;
    snprintf(source, sizeof source, form, padded ? ".param .align 8 .b8 unused[256]," : "");
    CUmodule module;
    CUfunction function;
    MUST(cuModuleLoadData(&module, source));
    MUST(cuModuleGetFunction(&function, module, "triple"));
    void *arguments[] = {unused, &buffer, &salt};
    for (int i = 0; i < BURST; i++, salt++)
        MUST(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments + !padded, nullptr));
    MUST(cuModuleUnload(module));
}

/* Only one thread at a time may use the second context. */
ACTION(second_context) {
    static CUcontext second;
    static CUdeviceptr copy;
    static cudaStream_t own;
    CUcontext first;
    MUST(cuCtxGetCurrent(&first));
    if (!second) {
        MUST(cuCtxCreate(&second, nullptr, 0, 0));
        MUST(cuMemAlloc(&copy, BYTES));
        MUST(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking));
        MUST(cuCtxPopCurrent(nullptr));
    }
    burst(buffer, stream, salt);
    MUST(cuMemcpyPeerAsync(copy, second, (CUdeviceptr)buffer, first, BYTES, stream));
    order(stream, own);
    MUST(cuCtxPushCurrent(second));
    burst((unsigned *)copy, own, salt);
    MUST(cuCtxPopCurrent(nullptr));
    MUST(cuStreamSynchronize(own));
    MUST(cuMemcpyPeerAsync((CUdeviceptr)buffer, first, copy, second, BYTES, stream));
    MUST(cuStreamSynchronize(stream));
}

struct Shared {
    cudaIpcMemHandle_t memory;
    cudaIpcEventHandle_t event;
};

/* The other process of `through_process` runs this, until its input ends. */
extern "C" void serve_process() {
    Shared handles;
    unsigned *shared, salt;
    cudaEvent_t event;
    if (read(0, &handles, sizeof handles) != sizeof handles)
        return;
    MUST(cudaIpcOpenMemHandle((void **)&shared, handles.memory, cudaIpcMemLazyEnablePeerAccess));
    MUST(cudaIpcOpenEventHandle(&event, handles.event));
    while (read(0, &salt, sizeof salt) == sizeof salt) {
        MUST(cudaStreamWaitEvent(0, event));
        burst(shared, 0, salt);
        MUST(cudaDeviceSynchronize());
        MUST(write(1, &salt, sizeof salt) != sizeof salt);
    }
}

extern "C" void through_process(unsigned *buffer, cudaStream_t stream, unsigned salt, int requests,
                                int answers) {
    static unsigned *shared;
    static cudaEvent_t event;
    if (!shared) {
        Shared handles;
        MUST(cudaMalloc(&shared, BYTES));
        MUST(cudaEventCreateWithFlags(&event, cudaEventInterprocess | cudaEventDisableTiming));
        MUST(cudaIpcGetMemHandle(&handles.memory, shared));
        MUST(cudaIpcGetEventHandle(&handles.event, event));
        MUST(write(requests, &handles, sizeof handles) != sizeof handles);
    }
    MUST(cudaMemcpyAsync(shared, buffer, BYTES, cudaMemcpyDeviceToDevice, stream));
    burst(shared, stream, salt);
    MUST(cudaEventRecord(event, stream));
    MUST(write(requests, &salt, sizeof salt) != sizeof salt);
    MUST(read(answers, &salt, sizeof salt) != sizeof salt);
    mix_into(buffer, shared, stream, salt);
    MUST(cudaStreamSynchronize(stream));
}

/* Returns the status of one launch that follows a burst of good ones of the same kernel. */
extern "C" int try_launch(unsigned *buffer, unsigned blocks, unsigned rows, unsigned threads,
                          unsigned shared_bytes) {
    burst(buffer, 0, 0);
    mix<<<dim3(blocks, rows), threads, shared_bytes>>>(buffer, buffer, 0);
    return cudaGetLastError();
}

extern "C" void allow_shared_bytes(int bytes) {
    MUST(cudaFuncSetAttribute(mix, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
}

static __device__ long long now_ns() {
    long long ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

static __global__ void wait_and_stamp(long long *stamp, long long ns) {
    for (long long end = now_ns() + ns; now_ns() < end;)
        continue;
    *stamp = now_ns();
}

/* Keeps the GPU busy for `ns`, and then writes the GPU's clock. */
extern "C" void stamp_after(long long *stamp, cudaStream_t stream, unsigned ns) {
    wait_and_stamp<<<1, 1, 0, stream>>>(stamp, ns);
    MUST(cudaGetLastError());
}
