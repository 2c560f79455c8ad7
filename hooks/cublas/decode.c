#include "hooks/cublas/decode.h"

#include "dispatch/cublas/plan_file.h"
#include "dispatch/cuda/captures.h"
#include "dispatch/cuda/scratch/scratch.h"
#include "dispatch/notes.h"
#include "rules/op/matmul_faults.h"

#include <string.h>

_Thread_local int cublas_depth;

bool cublas_is_wanted(void) {
    return cublas_depth == 1 && !dispatch_is_off();
}

bool decode_compute(int compute, MatmulOp *matmul) {
    for (matmul->compute = 0; matmul->compute < COMPUTE_COUNT; matmul->compute++)
        if ((int)lt_compute_type(matmul) == compute)
            return true;
    matmul->compute = COMPUTE_F32;
    return false;
}

bool decode_matrix(const GemmMatrix *matrix, bool transposed, MatmulRole role, MatmulOp *matmul) {
    MatmulOperand *operand = &matmul->operand[role];
    MatmulAxis inner = transposed ? matmul_axes[role].rows : matmul_axes[role].columns;
    operand->stride[inner] = 1;
    operand->stride[matmul_other_axis(role, inner)] = matrix->ld;
    operand->stride[AXIS_BATCH] = matmul->size[AXIS_BATCH] > 1 ? matrix->batch_stride : 0;
    return matrix->ld >= matmul->size[inner] && cublas_to_dtype(matrix->type, &operand->type);
}

static bool is_zero(MatmulCompute compute, const void *scalar) {
    size_t bytes = compute == COMPUTE_F16 ? 2 : compute == COMPUTE_F64 ? 8 : 4;
    uint64_t bits = 0;
    memcpy(&bits, scalar, bytes);
    return !(bits & ~((uint64_t)1 << (bytes * 8 - 1))); /* Negative zero counts too. */
}

bool decode_scalars(const LtArguments *arguments, MatmulCompute compute, bool on_device,
                    uint8_t *beta) {
    if (!arguments->alpha || !arguments->beta)
        return false;
    *beta = on_device ? BETA_DEVICE : is_zero(compute, arguments->beta) ? BETA_ZERO : BETA_NONZERO;
    return on_device || !is_zero(compute, arguments->alpha);
}

Decline decode_finish(MatmulCall *call, bool device_scalars, Op *op) {
    MatmulOp *matmul = &op->matmul;
    if (call->problem.cublas->is_batch_invariant)
        return DECLINE_ATTRIBUTES;
    /* An opaque call's scalars may be of any type, so they are not read. */
    matmul->beta = BETA_ZERO;
    if (!matmul->opaque &&
        !decode_scalars(&call->arguments, matmul->compute, device_scalars, &matmul->beta))
        return DECLINE_ARGUMENTS;
    for (MatmulRole role = 0; role < MATMUL_OPERANDS; role++) {
        if (!matmul_has(matmul, role))
            matmul->operand[role] = (MatmulOperand){0};
        else if (!call->arguments.address[role])
            return DECLINE_ARGUMENTS;
    }
    if (!matmul_is_valid(matmul))
        return DECLINE_ARGUMENTS;
    matmul_set_addresses(matmul, call->arguments.address);
    matmul->scratch_bytes = scratch_limit(SCRATCH_LARGE);
    matmul->workspace_bytes = (int64_t)(call->arguments.workspace_bytes & INT64_MAX);
    call->queue = (CudaQueue){cuda_context_current(), call->arguments.stream};
    if (!call->queue.context)
        return DECLINE_NO_CONTEXT;
    op->device = call->queue.context->device;
    return DECLINE_NONE;
}

static void warn_of_kept_fault(void) {
    static atomic_bool warned;
    if (!atomic_exchange(&warned, true))
        notes_add("cuBLAS chose a split-K kernel that can drop the end of K. Mode exact keeps its "
                  "bits; in mode on, matmul.splitk_tail replaces it");
}

/* XLA, which takes cuBLAS by dlsym, captures what it has tuned, so its tuning must not see a speed
 * that its graphs never reach. */
static bool needs_vendors_nodes(const CublasEntry *entry, const MatmulCall *call,
                                const MatmulOp *matmul) {
    return capture_is_editable(call->queue.stream) ||
           (entry->looked_up && matmul->self_tuned && call->problem.swapped);
}

bool decode_dispatch(CublasEntry *entry, Decline decline, MatmulCall *call, Op *op,
                     const Repeat *repeat) {
    if (decline) {
        dispatch_count_forwarded(entry->name, decline);
        return false;
    }
    MatmulOp *matmul = &op->matmul;
    matmul->no_scratch = needs_vendors_nodes(entry, call, matmul);
    PlanOrigin origin = {call->queue.context->model, op->device->sm_count,
                         call->problem.cublas->version};
    call->planned = plan_file_find(&origin, matmul);
    matmul->planned = call->planned;
    bool substituted = matmul_dispatch(op, call);
    if (op->policy.mode == MODE_EXACT && matmul_drops_tail(matmul, &matmul->choice))
        warn_of_kept_fault();
    if (!substituted)
        repeat_remember(repeat, call, op);
    entry->status = call->status;
    return substituted;
}
