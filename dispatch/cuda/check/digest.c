#include "dispatch/cuda/check/digest.h"

#include "dispatch/cuda/check/index_check.h"
#include "dispatch/cuda/check/probation_part.h"
#include "dispatch/cuda/check/probation_stage.h"

static bool digest_part(const void *comparison, const Part *part) {
    bool queued = true;
    for (int i = 0; queued && i < part->subject.output_count; i++)
        queued =
            shadow_pass(comparison, SHADOW_DIGEST_ADD_COPY, 0, &part->views[i], &part->staged[i]);
    return queued;
}

Decline digest_add_from_stage(const Comparison *comparison, const Work *work, CUdeviceptr stage) {
    if (work->op.kind == OP_INDEX)
        return index_digest(comparison, work, SINK_ADD_DIGEST);
    Part part;
    cuda_describe(&work->call, &work->op, &part.subject);
    if (part_whole_bytes(&part.subject) > STAGE_BYTES)
        return part_run_each(work, stage, digest_part, comparison);
    Decline failure = part_run_whole(work, stage, &part);
    return failure || digest_part(comparison, &part) ? failure : DECLINE_DRIVER_ERROR;
}

bool digest_outputs(const Comparison *comparison, ShadowPass pass, const ShadowSubject *subject) {
    bool queued = true;
    for (int i = 0; queued && i < subject->output_count; i++) {
        ShadowView view = shadow_view(&subject->outputs[i].operand);
        queued = shadow_pass(comparison, pass, 0, &view, NULL);
    }
    return queued;
}

bool digest_subtract(const Comparison *comparison, const Work *work, const ShadowSubject *subject) {
    return subject->has_unknown_extent
               ? !index_digest(comparison, work, SINK_SUBTRACT_DIGEST)
               : digest_outputs(comparison, SHADOW_DIGEST_SUBTRACT, subject);
}
