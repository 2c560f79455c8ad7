#include "dispatch/cuda/check/shadow_check.h"

#include "dispatch/check/budget.h"
#include "dispatch/check/shadow.h"
#include "dispatch/cuda/check/shadow_pass.h"
#include "dispatch/cuda/host_pages.h"
#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/scratch/scratch.h"
#include "dispatch/notes.h"
#include "rules/tensor/arithmetic.h"

typedef struct {
    Comparison comparison;
    const ShadowSubject *subject;
    ShadowView views[SHADOW_MAX_OUTPUTS]; /* These are each output's checked elements. */
    ShadowView saved[SHADOW_MAX_OUTPUTS]; /* They are saved here in scratch, without gaps. */
    ShadowReport report;
    bool whole;    /* The vendor's call covers all of the output. */
    bool reported; /* A verdict is on its way. */
} Check;

/* Samples the output with a step that shares no factor with any axis, and so visits every row and
 * column. A plan's first check ends on the last element, and later checks shift the sample. */
static void choose_sample(int64_t room, uint64_t round, ShadowView *view) {
    int64_t total = (int64_t)view->count;
    int64_t step = ceil_div(total, room);
    while (gcd(step, total) != 1)
        step++;
    int64_t last = total - 1 - (int64_t)(round % (uint64_t)MIN(step, total));
    view->first = (uint64_t)(last % step);
    view->step = (uint64_t)step;
    view->count = (uint64_t)(last / step + 1);
}

/* Chooses the part of an in-place output to check. Each check takes whole granules, working
 * backwards from the last, or the front of one granule if a whole one does not fit. */
static void choose_part(int64_t room, int64_t granule, uint64_t round, ShadowView *view) {
    int64_t total = (int64_t)view->count;
    int64_t pitch = MAX(room / granule, 1) * granule;
    int64_t back = (int64_t)(round % (uint64_t)ceil_div(total, pitch));
    view->first = (uint64_t)MAX(total - (back + 1) * pitch, 0);
    view->count = (uint64_t)MIN(pitch, room);
}

static bool choose_elements(Check *check, int output, uint64_t round) {
    const ShadowSubject *subject = check->subject;
    ShadowView *view = &check->views[output];
    *view = shadow_view(&subject->outputs[output].operand);
    int64_t bytes = (scratch_limit(SCRATCH_SMALL) - SHADOW_FINDINGS_BYTES) / subject->output_count;
    int64_t room = (bytes - bytes % (int64_t)sizeof(double)) / (int64_t)view->element_bytes;
    if (room < 1)
        return false;
    check->whole = !subject->in_place || (int64_t)view->count <= room;
    if (check->whole)
        choose_sample(room, round, view);
    else if (subject->granule && subject->least_part <= room)
        choose_part(room - room % subject->least_part, subject->granule, round, view);
    else
        return false;
    return true;
}

/* Returns the bytes that the check takes from `base` on. */
static size_t lay_out(Check *check, CUdeviceptr base) {
    check->comparison.findings = (ShadowFindings *)(uintptr_t)base;
    int64_t bytes = SHADOW_FINDINGS_BYTES;
    for (int i = 0; i < check->subject->output_count; i++) {
        const ShadowView *view = &check->views[i];
        Layout packed = {
            1, (int)view->element_bytes, (int64_t)base + bytes, {(int64_t)view->count}, {1}};
        check->saved[i] = shadow_view(&(ShadowOperand){packed, (DType)view->type});
        bytes += round_up(layout_span_bytes(&packed), sizeof(double));
    }
    return (size_t)bytes;
}

/* Only a broken context refuses a launch like the one it has just taken, but the job's data can
 * depend on this one, so it gets a second try. */
static bool move(const Check *check, ShadowPass pass, int output) {
    for (int tries = 0; tries < 2; tries++)
        if (shadow_pass(&check->comparison, pass, 0, &check->views[output], &check->saved[output]))
            return true;
    return false;
}

static bool restore_reference(const Check *check, int outputs) {
    bool restored = true;
    for (int i = 0; i < outputs; i++)
        restored &= move(check, SHADOW_SWAP, i);
    return restored;
}

/* Moves the vendor's result to scratch, and gives an in-place output its old values back. */
static bool set_reference_aside(const Check *check) {
    ShadowPass pass = check->subject->in_place ? SHADOW_SWAP : SHADOW_SAVE_AND_SPOIL;
    for (int i = 0; i < check->subject->output_count; i++)
        if (!move(check, pass, i)) {
            restore_reference(check, i);
            return false;
        }
    return true;
}

/* Once the vendor's call has run in full, a failure keeps its result instead of forwarding: some of
 * its kernels cannot run twice. */
static Checked compare(Check *check, const VendorCall *vendor, const Substitute *substitute) {
    const Comparison *comparison = &check->comparison;
    const ShadowSubject *subject = check->subject;
    ElementRange part = {(int64_t)check->views[0].first, (int64_t)check->views[0].count};
    if (!shadow_begin(comparison) || (subject->in_place && !move(check, SHADOW_SAVE, 0)) ||
        !vendor->run(vendor->context, check->whole ? NULL : &part))
        return (Checked){.failure = substitute_run(substitute)};
    bool queued = shadow_measure(comparison, subject);
    if (!set_reference_aside(check))
        return (Checked){DECLINE_DRIVER_ERROR, .done = check->whole};
    Decline failure = substitute_run(substitute);
    if (failure)
        return (Checked){failure,
                         .done = check->whole && restore_reference(check, subject->output_count)};
    for (int i = 0; queued && i < subject->output_count; i++)
        queued = shadow_compare(comparison, subject, i, &check->views[i], &check->saved[i]);
    check->reported = queued && shadow_report(comparison, &check->report);
    return (Checked){0};
}

static void stamp(const CudaQueue *queue, int which) {
    static HostPages pages = {budget_stamps_ns, sizeof budget_stamps_ns};
    int64_t *stamps = budget_applies() ? cuda_host_pages(&pages) : NULL;
    if (!stamps)
        return;
    if (which == 0)
        budget_await_stamps();
    cuda_stamp(queue, stamps + which);
}

void cuda_shadow_finish(const CudaQueue *queue, int slot, bool has_reported) {
    if (!has_reported)
        shadow_verdicts[slot] = VERDICT_ABANDONED;
    stamp(queue, 1);
}

int cuda_shadow_claim(const CudaQueue *queue, const Substitute *substitute, ShadowReport *report,
                      bool *may_retry) {
    static HostPages pages = {shadow_verdicts, sizeof shadow_verdicts};
    uint32_t *verdicts = cuda_host_pages(&pages);
    if (!verdicts)
        notes_add("the device cannot write to host memory, so calls go unchecked");
    *may_retry = verdicts != NULL;
    int slot = verdicts ? shadow_claim(substitute->op, substitute->plan->rule) : -1;
    if (slot >= 0) {
        report->verdict = verdicts + slot;
        stamp(queue, 0);
    }
    return slot;
}

static Checked check_in_scratch(Check *check, const VendorCall *vendor,
                                const Substitute *substitute) {
    bool may_retry;
    const CudaQueue *queue = &check->comparison.queue;
    int slot = cuda_shadow_claim(queue, substitute, &check->report, &may_retry);
    if (slot < 0)
        return (Checked){substitute_run(substitute), .postponed = may_retry};
    Checked checked = compare(check, vendor, substitute);
    cuda_shadow_finish(queue, slot, check->reported);
    return checked;
}

Checked cuda_shadow_check(const CudaQueue *queue, const ShadowSubject *subject,
                          const VendorCall *vendor, const Substitute *substitute) {
    if (driver_is_capturing(queue->stream) || cuda_kernels_load(queue))
        return (Checked){substitute_run(substitute), .postponed = true};
    bool is_exact = rules_promise_bits(substitute->op, substitute->plan->rule);
    Check check = {{*queue, .is_exact = is_exact}, subject};
    bool fits = true;
    for (int i = 0; i < subject->output_count; i++)
        fits &= choose_elements(&check, i, substitute->checks);
    Scratch scratch;
    if (!fits || scratch_acquire_for_check(queue, lay_out(&check, 0), &scratch)) {
        notes_add("some calls of %s go unchecked, for lack of scratch",
                  rules[substitute->plan->rule].name);
        return (Checked){.failure = substitute_run(substitute)};
    }
    lay_out(&check, scratch.base);
    Checked checked = check_in_scratch(&check, vendor, substitute);
    scratch_release(&scratch);
    return checked;
}
