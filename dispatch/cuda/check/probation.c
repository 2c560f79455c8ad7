#include "dispatch/cuda/check/probation.h"

#include "dispatch/cuda/check/digest.h"
#include "dispatch/cuda/check/index_check.h"
#include "dispatch/cuda/check/probation_part.h"
#include "dispatch/cuda/check/probation_stage.h"
#include "dispatch/cuda/check/probation_weights.h"
#include "dispatch/cuda/check/shadow_pass.h"
#include "dispatch/cuda/host_pages.h"
#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"

typedef struct {
    const Candidate *candidate;
    Comparison comparison;
    CUdeviceptr stage;
    ShadowReport report;
    ShadowView idle[SHADOW_MAX_OUTPUTS]; /* The vendor's kernel must leave these outputs alone. */
    int idle_count;
    bool vendor_ran, reported;
} Hearing;

/* Returns the index of the vendor's output that starts nearest before this address, or -1. */
static int owner_of(const VendorPointers *pointers, int64_t address) {
    int owner = -1;
    uintptr_t nearest = 0;
    for (int i = 0; i < pointers->output_count; i++) {
        uintptr_t start = (uintptr_t)pointers->output[i].address;
        if (start <= (uintptr_t)address && start > nearest) {
            owner = i;
            nearest = start;
        }
    }
    return owner;
}

/* An output that the ops omit would never be compared, so they must account for every element. */
static bool covers_outputs(Hearing *hearing) {
    const Candidate *candidate = hearing->candidate;
    int64_t written[SHADOW_MAX_OUTPUTS] = {0};
    ShadowSubject subject = {0};
    for (const Work *work = candidate->works; work < candidate->works + candidate->work_count;
         work++) {
        cuda_describe(&work->call, &work->op, &subject);
        for (int i = 0; i < subject.output_count; i++) {
            const Layout *layout = &subject.outputs[i].operand.layout;
            int owner = owner_of(&candidate->pointers, layout->offset);
            if (owner < 0)
                return false;
            written[owner] += layout_elements(layout);
        }
    }
    for (int i = 0; subject.output_count && i < candidate->pointers.output_count; i++) {
        const VendorOutput *output = &candidate->pointers.output[i];
        if (written[i] == output->elements)
            continue;
        if (written[i] || !output->is_optional)
            return false;
        ShadowOperand idle =
            shadow_operand(&subject.outputs[0].operand.layout, output->address, output->type);
        idle.layout.element_bytes = dtype_bytes[output->type];
        hearing->idle[hearing->idle_count++] = shadow_view(&idle);
    }
    return subject.output_count > 0 || subject.has_unknown_extent;
}

static bool digest_idle(const Hearing *hearing, ShadowPass pass) {
    bool queued = true;
    for (int i = 0; queued && i < hearing->idle_count; i++)
        queued = shadow_pass(&hearing->comparison, pass, 0, &hearing->idle[i], NULL);
    return queued;
}

/* The vendor's kernel runs once, on memory that Shunt has not touched, so in-place and accumulating
 * calls are safe. */
static bool run_vendor(Hearing *hearing) {
    const VendorCall *vendor = &hearing->candidate->works->call.vendor;
    hearing->vendor_ran =
        digest_idle(hearing, SHADOW_DIGEST_ADD) && vendor->run(vendor->context, NULL);
    return hearing->vendor_ran && digest_idle(hearing, SHADOW_DIGEST_SUBTRACT);
}

static bool send_report(Hearing *hearing) {
    return hearing->reported = shadow_report(&hearing->comparison, &hearing->report);
}

static bool demand_variety(Hearing *hearing, int number, const ShadowOperand *operand) {
    ShadowView view = shadow_view(operand);
    if (layout_span_bytes(&operand->layout) == operand->layout.element_bytes)
        view.count = 1;
    hearing->report.evidence |= 1U << number;
    return shadow_pass(&hearing->comparison, SHADOW_FIND_VARIETY, number, &view, NULL);
}

static Decline digest_substitute(Hearing *hearing, const Work *work) {
    ShadowSubject subject;
    cuda_describe(&work->call, &work->op, &subject);
    for (int i = 0; i < subject.input_count; i++)
        if (!demand_variety(hearing, i, &subject.inputs[i]))
            return DECLINE_DRIVER_ERROR;
    return digest_add_from_stage(&hearing->comparison, work, hearing->stage);
}

static bool digest_vendor(Hearing *hearing, const Work *work) {
    ShadowSubject subject;
    cuda_describe(&work->call, &work->op, &subject);
    bool queued = digest_subtract(&hearing->comparison, work, &subject);
    hearing->report.evidence |= (uint32_t)subject.has_unknown_extent << shadow_output_number(0);
    for (int i = 0; queued && i < subject.output_count; i++)
        queued = subject.outputs[i].may_be_constant ||
                 demand_variety(hearing, shadow_output_number(i), &subject.outputs[i].operand);
    return queued;
}

/* Compares digests of the two results. The job keeps the vendor's result whatever the verdict,
 * because if the two agree it is Shunt's too. */
static Decline hear_exact(Hearing *hearing) {
    const Work *works = hearing->candidate->works;
    int count = hearing->candidate->work_count;
    hearing->comparison.poisons_copies = true;
    for (int i = 0; i < count; i++) {
        Decline failure = digest_substitute(hearing, &works[i]);
        if (failure)
            return failure;
    }
    bool queued = run_vendor(hearing);
    for (int i = 0; queued && i < count; i++)
        queued = digest_vendor(hearing, &works[i]);
    return queued && send_report(hearing) ? DECLINE_NONE : DECLINE_DRIVER_ERROR;
}

static bool compare_part(const void *context, const Part *part) {
    const Hearing *hearing = context;
    bool queued = true;
    for (int i = 0; queued && i < part->subject.output_count; i++)
        queued = shadow_compare(&hearing->comparison, &part->subject, i, &part->views[i],
                                &part->staged[i]);
    return queued;
}

/* The substitute goes first, because it may read the output's old values. If the two results agree,
 * the substitute's is then copied from the stage to the job. */
static Decline hear_whole(Hearing *hearing, const Work *work) {
    Part part;
    Decline failure = part_run_whole(work, hearing->stage, &part);
    if (failure)
        return failure;
    bool queued = run_vendor(hearing) && shadow_measure(&hearing->comparison, &part.subject) &&
                  compare_part(hearing, &part) && send_report(hearing);
    Comparison permitted = hearing->comparison;
    permitted.queue.permit = &permitted.findings->permit;
    for (int i = 0; queued && i < part.subject.output_count; i++)
        queued = shadow_pass(&permitted, SHADOW_SWAP, 0, &part.views[i], &part.staged[i]);
    return queued ? DECLINE_NONE : DECLINE_DRIVER_ERROR;
}

/* Each part is compared with the vendor's result. If all agree, the whole op's plan then runs on
 * the job's memory. */
static Decline hear_in_parts(Hearing *hearing, const Work *work, const ShadowSubject *subject) {
    hearing->comparison.poisons_copies = true;
    if (!run_vendor(hearing) || !shadow_measure(&hearing->comparison, subject))
        return DECLINE_DRIVER_ERROR;
    Decline failure = part_run_each(work, hearing->stage, compare_part, hearing);
    if (failure || !send_report(hearing))
        return failure ? failure : DECLINE_DRIVER_ERROR;
    CudaCall permitted = work->call;
    permitted.queue.permit = &hearing->comparison.findings->permit;
    return cuda_run(&permitted, &work->op, &work->plan);
}

/* Atomic adds round otherwise in every run, so the job may as well keep the vendor's result. */
static Decline hear_atomics(Hearing *hearing, const Work *work) {
    IndexWindow window;
    Decline failure = index_add_to_window(&hearing->comparison, work, hearing->stage, &window);
    hearing->report.evidence = INDEX_WINDOW_EVIDENCE;
    return failure || (run_vendor(hearing) &&
                       index_compare_window(&hearing->comparison, work, &window) &&
                       send_report(hearing))
               ? failure
               : DECLINE_DRIVER_ERROR;
}

/* The device chooses which result the job gets, so no bit depends on when the host hears of it. */
static Decline hear_rounding(Hearing *hearing) {
    const Work *work = hearing->candidate->works;
    if (work->op.kind == OP_INDEX)
        return hear_atomics(hearing, work);
    ShadowSubject subject;
    cuda_describe(&work->call, &work->op, &subject);
    for (int i = 0; i < subject.output_count; i++)
        if (!subject.outputs[i].may_be_constant)
            hearing->report.evidence |= 1U << shadow_output_number(i);
    return part_whole_bytes(&subject) <= STAGE_BYTES ? hear_whole(hearing, work)
                                                     : hear_in_parts(hearing, work, &subject);
}

static Decline hear_once(Hearing *hearing) {
    const Candidate *candidate = hearing->candidate;
    if (!part_poison_stage(candidate->works, candidate->work_count, hearing->stage) ||
        !shadow_begin(&hearing->comparison))
        return DECLINE_DRIVER_ERROR;
    return hearing->comparison.is_exact ? hear_exact(hearing) : hear_rounding(hearing);
}

/* A trial with noise for weights can fail the kernel but not pass it. The trial with the job's own
 * weights comes after it, and writes every output again. */
static Decline hear_with_noisy_weights(const Hearing *real) {
    Reweighted reweighted;
    Decline failure = reweight(real->candidate, &reweighted);
    if (failure)
        return failure;
    Hearing hearing = *real;
    hearing.candidate = &reweighted.candidate;
    hearing.report.verdict = NULL;
    hearing.report.may_pass = false;
    return hear_once(&hearing);
}

static Decline hear(Hearing *hearing, const Trial *trial) {
    const CudaQueue *queue = &hearing->comparison.queue;
    Decline failure = cuda_kernels_load(queue);
    if (failure)
        return failure;
    static HostPages pages = {probation_words, sizeof probation_words};
    uint32_t *words = cuda_host_pages(&pages);
    Stage stage;
    if (!words || !stage_acquire(queue, &stage))
        return DECLINE_DRIVER_ERROR;
    hearing->stage = stage.base;
    hearing->comparison.findings = (ShadowFindings *)(uintptr_t)stage.base;
    hearing->report = (ShadowReport){.ticket = trial->ticket,
                                     .verdict = words + trial->verdict_word,
                                     .passed = words + trial->passed_word,
                                     .convicted = words + trial->convicted_word,
                                     .may_pass = trial->may_pass};
    if (can_reweight(hearing->candidate))
        failure = hear_with_noisy_weights(hearing);
    if (!failure)
        failure = hear_once(hearing);
    stage_release(&stage);
    return failure;
}

static Checked hold_trial(const Candidate *candidate, const Applicant *applicant,
                          const Trial *trial, bool is_exact) {
    Hearing hearing = {candidate, {candidate->works->call.queue, .is_exact = is_exact}};
    bool covers = covers_outputs(&hearing);
    Decline failure = covers ? hear(&hearing, trial) : DECLINE_DISAGREED;
    if (!hearing.reported)
        probation_abandon(trial, !covers);
    Decline outcome = probation_outcome(applicant);
    return (Checked){failure ? failure : outcome, .done = hearing.vendor_ran};
}

static bool is_too_large(const Work *work) {
    ShadowSubject subject;
    cuda_describe(&work->call, &work->op, &subject);
    return subject.proves_nothing || !part_fits_stage(work);
}

bool cuda_try(const Candidate *candidate, const Backend *backend) {
    Work *works = candidate->works;
    bool is_exact = rules_promise_bits(&works->op, works->plan.rule);
    /* Atomic adds have no bits to keep from one call to the next. */
    Applicant applicant = {candidate->probation,
                           works->call.variant,
                           &works->op,
                           .allows_rare_trials = is_exact || works->op.kind == OP_INDEX,
                           .is_capturing = driver_is_capturing(works->call.queue.stream),
                           .is_too_large = !is_exact && is_too_large(works)};
    Trial trial;
    Checked result = {probation_admit(&applicant, &trial)};
    if (trial.ticket)
        result = hold_trial(candidate, &applicant, &trial, is_exact);
    bool has_passed = !trial.ticket && !result.failure;
    bool substituted = has_passed;
    for (Work *work = works; work < works + candidate->work_count; work++)
        if (has_passed)
            substituted &= dispatch_call(&work->op, backend, &work->call);
        else
            dispatch_count(&work->op, result.failure);
    return substituted || result.done;
}

static bool plan_works(const Candidate *candidate) {
    for (Work *work = candidate->works; work < candidate->works + candidate->work_count; work++) {
        Decision decision;
        work->op.policy = dispatch_policy();
        rules_choose_at_any_cost(&work->op, &decision);
        if (decision.decline)
            return false;
        work->plan = decision.plan;
    }
    return true;
}

bool cuda_try_steps(const Candidate *candidate) {
    const Work *works = candidate->works;
    Applicant applicant = {candidate->probation, works->call.variant, &works->op,
                           .allows_rare_trials = true, .never_waits = true};
    Trial trial;
    probation_admit(&applicant, &trial);
    if (!trial.ticket)
        return false;
    if (plan_works(candidate))
        return hold_trial(candidate, &applicant, &trial, true).done;
    probation_abandon(&trial, false);
    return false;
}
