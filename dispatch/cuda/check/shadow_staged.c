#include "dispatch/cuda/check/shadow_staged.h"

#include "dispatch/cuda/check/digest.h"
#include "dispatch/cuda/check/index_check.h"
#include "dispatch/cuda/check/probation_part.h"
#include "dispatch/cuda/check/probation_stage.h"
#include "dispatch/cuda/check/shadow_check.h"
#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"

/* Parts have plans of their own, so a large chain runs on the job's memory where it can. */
static bool add_digest(const Comparison *comparison, const Work *work, const ShadowSubject *subject,
                       CUdeviceptr stage) {
    if (subject->in_place || part_whole_bytes(subject) <= STAGE_BYTES)
        return !digest_add_from_stage(comparison, work, stage);
    return !cuda_run(&work->call, &work->op, &work->plan) &&
           digest_outputs(comparison, SHADOW_DIGEST_ADD, subject);
}

static Checked compare(const Substitute *substitute, CUdeviceptr stage) {
    const CudaCall *call = substitute->call;
    ShadowReport report = {0};
    bool may_retry;
    int slot = cuda_shadow_claim(&call->queue, substitute, &report, &may_retry);
    if (slot < 0)
        return (Checked){substitute_run(substitute), .postponed = may_retry};
    Work work = {*substitute->op, *call, *substitute->plan};
    bool is_exact = rules_promise_bits(&work.op, work.plan.rule);
    Comparison comparison = {call->queue, (ShadowFindings *)(uintptr_t)stage, is_exact,
                             .poisons_copies = is_exact};
    ShadowSubject subject;
    IndexWindow window;
    cuda_describe(call, &work.op, &subject);
    bool vendor_ran = part_poison_stage(&work, 1, stage) && shadow_begin(&comparison) &&
                      (is_exact ? add_digest(&comparison, &work, &subject, stage)
                                : !index_add_to_window(&comparison, &work, stage, &window)) &&
                      call->vendor.run(call->vendor.context, NULL);
    bool has_reported = vendor_ran &&
                        (is_exact ? digest_subtract(&comparison, &work, &subject)
                                  : index_compare_window(&comparison, &work, &window)) &&
                        shadow_report(&comparison, &report);
    cuda_shadow_finish(&call->queue, slot, has_reported);
    return (Checked){vendor_ran ? DECLINE_NONE : DECLINE_DRIVER_ERROR};
}

Checked cuda_shadow_check_on_stage(const Substitute *substitute) {
    const CudaCall *call = substitute->call;
    Stage stage;
    if (driver_is_capturing(call->queue.stream) || cuda_kernels_load(&call->queue) ||
        !stage_acquire(&call->queue, &stage))
        return (Checked){substitute_run(substitute), .postponed = true};
    Checked checked = compare(substitute, stage.base);
    stage_release(&stage);
    return checked;
}
