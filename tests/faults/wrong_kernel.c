/* Linked into build/faults/libshunt.so, in front of cuda_launch: every kernel of a rule loses its
 * last block, as a mistake in a tail would. The shadow checks have to notice. */
#include "dispatch/cuda/kernels.h"

__typeof__(cuda_launch) __real_cuda_launch, __wrap_cuda_launch;

Decline __wrap_cuda_launch(const CudaQueue *queue, const KernelLaunch *launch, const void *params) {
    KernelLaunch wrong = *launch;
    if (launch->kernel != KERNEL_shadow_check && launch->blocks > 1)
        wrong.blocks--;
    return __real_cuda_launch(queue, &wrong, params);
}
