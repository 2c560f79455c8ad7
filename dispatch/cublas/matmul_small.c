/* Hands a matmul that runs on Shunt's own kernel to the backend of such kernels, with probation. */
#include "dispatch/cublas/matmul.h"
#include "dispatch/cuda/backend.h"
#include "dispatch/queue/barrier.h"

static ProductArguments arguments_of(const LtArguments *given, const MatmulOp *matmul) {
    const void *const *address = given->address;
    return (ProductArguments){address[MATMUL_A], address[MATMUL_B],
                              matmul->bias ? address[MATMUL_BIAS] : NULL, (char *)address[MATMUL_D],
                              *(const float *)given->alpha};
}

static bool dispatch_small(Op *op, const MatmulCall *given, KernelId kernel) {
    const MatmulOp *matmul = &op->matmul;
    CudaCall call = {given->queue, given->vendor, matmul->bias,
                     .product = arguments_of(&given->arguments, matmul)};
    Candidate candidate = {probation_of(&kernel_names[kernel], "cuBLAS")};
    if (!candidate.probation)
        return false;
    if (probation_is_over(candidate.probation, call.variant))
        return cuda_dispatch(op, &call);
    int64_t results = matmul->size[AXIS_BATCH] * matmul->size[AXIS_M] * matmul->size[AXIS_N];
    candidate.pointers = (VendorPointers){1, {{call.product.d, results}}};
    return cuda_dispatch_on_probation(op, &call, &candidate);
}

/* Shunt's own kernels go straight to the driver, so they run behind a barrier. */
bool matmul_dispatch(Op *op, MatmulCall *call) {
    const Plan *plan = dispatch_find_plan(op);
    if (!plan || plan->rule != RULE_MATMUL_SMALL || op->policy.mode != MODE_ON)
        return dispatch_call(op, &matmul_backend, call);
    KernelId kernel = plan->product.launch.kernel;
    bool was_bypassed = queue_begin_bypass(call->queue.stream);
    bool substituted = dispatch_small(op, call, kernel);
    queue_end_bypass(was_bypassed);
    return substituted;
}
