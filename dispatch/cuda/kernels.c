#include "dispatch/cuda/kernels.h"

#include "dispatch/cuda/stopwatch.h"
#include "rules/plan/plan.h"
#include "shim/log.h"
#include "shim/text.h"

#define EMBED(folder, name, KERNELS)                                                               \
    __asm__(".pushsection .rodata\n.balign 16\n" #folder "_" #name "_image: .incbin \"" #folder    \
            "/" #name ".fatbin\"\n.popsection");                                                   \
    extern const char folder##_##name##_image[] __attribute__((visibility("hidden")));
KERNEL_MODULES(EMBED)

#define PLUS_ONE(...) +1 /* NOLINT(bugprone-macro-parentheses): terms of a sum */
#define MODULE_ROW(folder, name, KERNELS) {folder##_##name##_image, 0 KERNELS(PLUS_ONE)},

static const struct {
    const char *image;
    int kernel_count;
} modules[] = {KERNEL_MODULES(MODULE_ROW)};

/* The function is loaded in full now, because a lazy load at its first launch can wait for a
 * running kernel, and so deadlock against NCCL. */
static CUresult load_function(CUmodule module, KernelId kernel, int shared_bytes,
                              CUfunction *function) {
    CUresult result = driver.cuModuleGetFunction(function, module, kernel_names[kernel]);
    if (!result)
        result = driver.cuFuncLoad(*function);
    if (!result)
        result = driver.cuFuncSetAttribute(
            *function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes);
    return result;
}

/* Loads the first module, which is the clock's, or all the others. */
static CUresult load_modules(CudaContext *context, bool is_clock) {
    int shared_bytes = 0;
    CUresult result = driver.cuDeviceGetAttribute(
        &shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, context->ordinal);
    KernelId kernel = is_clock ? 0 : modules[0].kernel_count;
    for (int i = !is_clock; i < (is_clock ? 1 : COUNT_OF(modules)) && !result; i++) {
        CUmodule module;
        result = driver.cuModuleLoadData(&module, modules[i].image);
        for (int left = modules[i].kernel_count; left && !result; left--, kernel++)
            result = load_function(module, kernel, shared_bytes, &context->function[kernel]);
    }
    if (is_clock)
        return result;
    int ptx_version = 0;
    if (!result)
        result = driver.cuFuncGetAttribute(&ptx_version, CU_FUNC_ATTRIBUTE_PTX_VERSION,
                                           context->function[0]);
    context->has_hopper_code = ptx_version >= 90;
    return result;
}

static CUresult load_relaxed(CudaContext *context, bool is_clock) {
    CUstreamCaptureMode mode;
    if (!driver_relax_capture(&mode))
        return CUDA_ERROR_UNKNOWN;
    CUresult result = load_modules(context, is_clock);
    driver_restore_capture(mode);
    return result;
}

static _Atomic KernelState *state_of(CudaContext *context, bool is_clock) {
    return is_clock ? &context->clock : &context->kernels;
}

static Decline load_once(CudaContext *context, bool is_clock) {
    _Atomic KernelState *state = state_of(context, is_clock);
    if (*state == KERNELS_UNLOADED) {
        pthread_mutex_lock(&context->lock);
        if (*state == KERNELS_UNLOADED) {
            CUresult result = load_relaxed(context, is_clock);
            if (result)
                log_warn_once("the driver could not load Shunt's kernels on %s (CUDA error %d), so "
                              "the calls that need them are forwarded",
                              context->model, result);
            *state = result ? KERNELS_REFUSED : KERNELS_LOADED;
        }
        pthread_mutex_unlock(&context->lock);
    }
    return *state == KERNELS_LOADED ? DECLINE_NONE : DECLINE_KERNELS_REFUSED;
}

static Decline load_uncaptured(const CudaQueue *queue, bool is_clock) {
    if (*state_of(queue->context, is_clock) == KERNELS_UNLOADED &&
        driver_is_capturing(queue->stream))
        return DECLINE_CAPTURING;
    return load_once(queue->context, is_clock);
}

Decline cuda_idle_load(CudaContext *context) {
    return load_once(context, true);
}

Decline cuda_clock_load(const CudaQueue *queue) {
    return load_uncaptured(queue, true);
}

Decline cuda_kernels_load(const CudaQueue *queue) {
    Decline decline = cuda_clock_load(queue);
    if (decline == DECLINE_KERNELS_REFUSED)
        queue->context->kernels = KERNELS_REFUSED;
    return decline ? decline : load_uncaptured(queue, false);
}

Decline cuda_launch(const CudaQueue *queue, const KernelLaunch *launch, const void *params) {
    Decline decline = cuda_kernels_load(queue);
    if (decline)
        return decline;
    CUlaunchAttribute early = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                               .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {launch->blocks, 1,     1, launch->threads, 1, 1, launch->shared_bytes,
                             queue->stream,  &early};
    /* A kernel that starts before the previous one ends would read its permit before it is written.
     * Under capture, an early start would put an edge in the job's graph that older graph calls
     * refuse. */
    config.numAttrs = launch->early && !queue->permit && queue->context->has_hopper_code &&
                      !driver_is_capturing(queue->stream);
    LapId lap = stopwatch_begin(queue->stream, kernel_names[launch->kernel]);
    CUresult result =
        driver.cuLaunchKernelEx(&config, queue->context->function[launch->kernel],
                                (void *[]){(void *)&queue->permit, (void *)params}, NULL);
    stopwatch_end(lap);
    if (!result)
        return DECLINE_NONE;
    log_warn_once("the driver refused %s (CUDA error %d), so the call was forwarded",
                  kernel_names[launch->kernel], result);
    return DECLINE_DRIVER_ERROR;
}

static bool launch_clock(const CudaQueue *queue, KernelId kernel, const void *params) {
    return !cuda_clock_load(queue) &&
           !driver.cuLaunchKernelEx(&(CUlaunchConfig){1, 1, 1, 1, 1, 1, 0, queue->stream},
                                    queue->context->function[kernel],
                                    (void *[]){(void *)&queue->permit, (void *)params}, NULL);
}

void cuda_stamp(const CudaQueue *queue, int64_t *stamp_ns) {
    launch_clock(queue, KERNEL_step_clock, &(StepClockParams){stamp_ns});
}

bool cuda_hold(const CudaQueue *queue, int64_t ns) {
    return launch_clock(queue, KERNEL_hold, &(HoldParams){ns});
}
