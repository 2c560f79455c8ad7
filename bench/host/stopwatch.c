/* Preloaded before Shunt, this adds up the time for which PyTorch's calls hold their threads. It is
 * built as a libtorch_cuda.so, so that the launches that it passes on are still decoded. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

typedef enum {
    LAUNCH,
    GEMM,
    LT_MATMUL,
    LT_HEURISTIC,
    KIND_COUNT
} Kind;

/* host_cost_worker.py reads the totals, and sets the flag to see what cuBLAS's hooks cost. */
struct {
    _Atomic int64_t calls, ns;
} stopwatch_totals[KIND_COUNT];
bool stopwatch_skips_cublas_hooks;

/* These functions take only integers and pointers, and none fills more than 19 words. */
#define WORDS(type)                                                                                \
    type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k,        \
        type l, type m, type n, type o, type p, type q, type r, type s
typedef int Function(WORDS(intptr_t));

static _Thread_local bool is_timing; /* cuBLAS calls cuBLASLt, and that is not counted twice. */

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static Function *find(const char *library, const char *name, bool past_hooks) {
    for (int major = 13; major >= 12; major--) {
        char soname[32];
        snprintf(soname, sizeof soname, "%s.so.%d", library, major);
        void *loaded = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
        if (!loaded)
            continue;
        void *next = past_hooks ? NULL : dlvsym(RTLD_NEXT, name, soname);
        return (Function *)(next ? next : dlvsym(loaded, name, soname));
    }
    return NULL;
}

#define TIMED(name, library, kind)                                                                 \
    int name(WORDS(intptr_t)) {                                                                    \
        static Function *_Atomic found[2];                                                         \
        bool past_hooks = (kind) != LAUNCH && stopwatch_skips_cublas_hooks;                        \
        Function *next = found[past_hooks];                                                        \
        if (!next)                                                                                 \
            found[past_hooks] = next = find(library, #name, past_hooks);                           \
        if (is_timing)                                                                             \
            return next(WORDS());                                                                  \
        is_timing = true;                                                                          \
        int64_t began = now_ns();                                                                  \
        int status = next(WORDS());                                                                \
        stopwatch_totals[kind].ns += now_ns() - began;                                             \
        stopwatch_totals[kind].calls++;                                                            \
        is_timing = false;                                                                         \
        return status;                                                                             \
    }

TIMED(__cudaLaunchKernel, "libcudart", LAUNCH)
TIMED(cudaLaunchKernel, "libcudart", LAUNCH)
TIMED(cudaLaunchKernelExC, "libcudart", LAUNCH)
TIMED(cublasGemmEx, "libcublas", GEMM)
TIMED(cublasSgemm_v2, "libcublas", GEMM)
TIMED(cublasLtMatmul, "libcublasLt", LT_MATMUL)
TIMED(cublasLtMatmulAlgoGetHeuristic, "libcublasLt", LT_HEURISTIC)
