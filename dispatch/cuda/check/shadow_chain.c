#include "dispatch/cuda/check/shadow_chain.h"

#include "dispatch/cuda/check/digest.h"
#include "dispatch/cuda/check/probation_part.h"
#include "dispatch/cuda/check/probation_stage.h"
#include "dispatch/cuda/check/shadow_check.h"
#include "dispatch/cuda/kernels.h"

/* Parts have plans of their own, so a large chain runs on the job's memory where it can. */
static bool digest_chain(const Comparison *comparison, const Substitute *substitute,
                         const ShadowSubject *subject, CUdeviceptr stage) {
    Work work = {*substitute->op, *(const CudaCall *)substitute->call, *substitute->plan};
    if (!part_poison_stage(&work, 1, stage) || !shadow_begin(comparison))
        return false;
    if (subject->in_place || part_whole_bytes(subject) <= STAGE_BYTES)
        return !digest_add_from_stage(comparison, &work, stage);
    return !substitute_run(substitute) && digest_outputs(comparison, SHADOW_DIGEST_ADD, subject);
}

static Checked compare(const Substitute *substitute, CUdeviceptr stage) {
    const CudaCall *call = substitute->call;
    ShadowReport report = {0};
    bool may_retry;
    int slot = cuda_shadow_claim(&call->queue, substitute, &report, &may_retry);
    if (slot < 0)
        return (Checked){substitute_run(substitute), .postponed = may_retry};
    Comparison comparison = {call->queue, (ShadowFindings *)(uintptr_t)stage, .is_exact = true,
                             .poisons_copies = true};
    ShadowSubject subject;
    cuda_describe(call, substitute->op, &subject);
    bool vendor_ran = digest_chain(&comparison, substitute, &subject, stage) &&
                      call->vendor.run(call->vendor.context, NULL);
    bool has_reported = vendor_ran &&
                        digest_outputs(&comparison, SHADOW_DIGEST_SUBTRACT, &subject) &&
                        shadow_report(&comparison, &report);
    cuda_shadow_finish(&call->queue, slot, has_reported);
    return (Checked){vendor_ran ? DECLINE_NONE : DECLINE_DRIVER_ERROR};
}

Checked cuda_shadow_check_chain(const Substitute *substitute) {
    const CudaCall *call = substitute->call;
    Stage stage;
    if (cuda_kernels_load(&call->queue) || !stage_acquire(&call->queue, &stage))
        return (Checked){substitute_run(substitute), .postponed = true};
    Checked checked = compare(substitute, stage.base);
    stage_release(&stage);
    return checked;
}
