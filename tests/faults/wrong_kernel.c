/* Linked into build/faults/libshunt.so, in front of cuda_launch: every kernel of a rule loses its
 * last block, as a mistake in a tail would. It does so only once probation is over, like a mistake
 * that the first shape did not show. The shadow checks have to notice. */
#include "dispatch/cuda/check/probation.h"
#include "dispatch/cuda/kernels.h"

__typeof__(cuda_launch) __real_cuda_launch, __wrap_cuda_launch;
__typeof__(cuda_try) __real_cuda_try, __wrap_cuda_try;
__typeof__(cuda_try_steps) __real_cuda_try_steps, __wrap_cuda_try_steps;

static _Thread_local bool on_probation;

bool __wrap_cuda_try(const Candidate *candidate, const Backend *backend) {
    on_probation = true;
    bool queued = __real_cuda_try(candidate, backend);
    on_probation = false;
    return queued;
}

bool __wrap_cuda_try_steps(const Candidate *candidate) {
    on_probation = true;
    bool has_run = __real_cuda_try_steps(candidate);
    on_probation = false;
    return has_run;
}

Decline __wrap_cuda_launch(const CudaQueue *queue, const KernelLaunch *launch, const void *params) {
    KernelLaunch wrong = *launch;
    if (!on_probation && launch->kernel != KERNEL_shadow_check && launch->blocks > 1)
        wrong.blocks--;
    return __real_cuda_launch(queue, &wrong, params);
}
