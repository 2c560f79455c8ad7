#include "dispatch/cuda/shadow_check.h"

#include "dispatch/cuda/host_pages.h"
#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/scratch.h"
#include "dispatch/facts.h"
#include "dispatch/shadow.h"
#include "rules/arithmetic.h"

#include <math.h>

_Static_assert((int)SHADOW_MAX_RANK == (int)LAYOUT_MAX_RANK, "every layout fits a view");

enum {
    BLOCKS_PER_SM = 8,
    FINDINGS_BYTES = SCRATCH_ALIGNMENT
};

/* Of the result's largest magnitude: two roundings of a 16-bit type, and for f32 what another order
 * of summing loses. Of the factors', for each term: a sum that cancels keeps its terms' error. */
static const float bound_of_result[DTYPE_COUNT] = {
    [DTYPE_BF16] = 0x1p-6F, [DTYPE_F16] = 0x1p-8F, [DTYPE_F32] = 0x1p-13F, [DTYPE_F64] = 0x1p-13F};
static const double bound_of_term = 0x1p-22;

typedef struct {
    const CudaQueue *queue;
    const ShadowSubject *subject;
    ShadowParams params; /* its view is the output's checked elements */
    bool whole;          /* the vendor's call covers all of the output */
    bool reported;       /* a verdict is on its way */
} Check;

static ShadowView view_of(const ShadowOperand *operand) {
    Layout layout = operand->layout;
    layout_merge(&layout, 1);
    ShadowView view = {.base = (char *)(uintptr_t)layout.offset,
                       .step = 1,
                       .count = (uint64_t)layout_elements(&layout),
                       .type = operand->type,
                       .element_bytes = (uint32_t)layout.element_bytes,
                       .rank = (uint32_t)layout.rank};
    for (int axis = 0; axis < layout.rank; axis++) {
        view.size[axis] = (uint64_t)layout.size[axis];
        view.stride[axis] = (uint64_t)layout.stride[axis];
    }
    return view;
}

/* A step that shares no factor with any axis visits every row and column. A plan's first check ends
 * on the last element, and later ones shift. */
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

/* Whole granules, from the last backwards; or the front of one, if a whole one does not fit. */
static void choose_part(int64_t room, int64_t granule, uint64_t round, ShadowView *view) {
    int64_t total = (int64_t)view->count;
    int64_t pitch = MAX(room / granule, 1) * granule;
    int64_t back = (int64_t)(round % (uint64_t)ceil_div(total, pitch));
    view->first = (uint64_t)MAX(total - (back + 1) * pitch, 0);
    view->count = (uint64_t)MIN(pitch, room);
}

/* Checks keep to the small pool: a matmul's plan must find the large one as it would without. */
static bool choose_elements(Check *check, uint64_t round) {
    const ShadowSubject *subject = check->subject;
    ShadowView *view = &check->params.view;
    *view = view_of(&subject->output);
    int64_t room = (scratch_limit(SCRATCH_SMALL) - FINDINGS_BYTES) / (int64_t)view->element_bytes;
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

static bool run_pass(const Check *check, ShadowPass pass, const ShadowView *view, int measured) {
    ShadowParams params = check->params;
    params.pass = pass;
    params.view = *view;
    params.measured = (uint32_t)measured;
    int64_t blocks = pass == SHADOW_REPORT ? 1 : ceil_div((int64_t)view->count, SHADOW_THREADS);
    blocks = MIN(blocks, (int64_t)check->queue->context->device->sm_count * BLOCKS_PER_SM);
    KernelLaunch launch = {KERNEL_shadow_check, (uint32_t)blocks, SHADOW_THREADS, 0};
    return cuda_launch(check->queue, &launch, &params) == DECLINE_NONE;
}

static bool pass_over_output(const Check *check, ShadowPass pass) {
    return run_pass(check, pass, &check->params.view, 0);
}

static bool prepare(const Check *check) {
    return driver.cuMemsetD32Async((CUdeviceptr)(uintptr_t)check->params.findings, 0,
                                   sizeof(ShadowFindings) / sizeof(uint32_t),
                                   check->queue->stream) == CUDA_SUCCESS &&
           (!check->subject->in_place || pass_over_output(check, SHADOW_SAVE));
}

/* After the vendor's call, which may itself write a factor, such as a norm's statistics. */
static bool measure(const Check *check) {
    for (uint32_t i = 0; i < check->params.bound.factor_count; i++) {
        ShadowView factor = view_of(&check->subject->factors[i]);
        if (!run_pass(check, SHADOW_MEASURE, &factor, 1 + (int)i))
            return false;
    }
    return check->params.bound.of_result == 0 || pass_over_output(check, SHADOW_MEASURE);
}

/* Moves the vendor's result to scratch, and gives an in-place output its old values back. Only a
 * broken context refuses a launch like the one it has just taken, but here the job's data depends
 * on it, so it gets a second try. */
static bool set_reference_aside(const Check *check) {
    if (!check->subject->in_place)
        return pass_over_output(check, SHADOW_SAVE_AND_SPOIL);
    for (int tries = 0; tries < 2; tries++)
        if (pass_over_output(check, SHADOW_SWAP))
            return true;
    return false;
}

/* Once the vendor's call has run in full, a failure keeps its result instead of forwarding: some of
 * its kernels cannot run twice. */
static Checked compare(Check *check, const VendorCall *vendor, const Substitute *substitute) {
    const ShadowView *view = &check->params.view;
    ElementRange part = {(int64_t)view->first, (int64_t)view->count};
    if (!prepare(check) || !vendor->run(vendor->context, check->whole ? NULL : &part))
        return (Checked){.failure = substitute_run(substitute)};
    bool measured = measure(check);
    if (!set_reference_aside(check))
        return (Checked){DECLINE_DRIVER_ERROR, .done = check->whole};
    Decline failure = substitute_run(substitute);
    if (failure)
        return (Checked){failure, .done = check->whole && pass_over_output(check, SHADOW_SWAP)};
    check->reported = measured && pass_over_output(check, SHADOW_COMPARE) &&
                      pass_over_output(check, SHADOW_REPORT);
    return (Checked){0};
}

static ShadowBound bound_for(const ShadowSubject *subject, RuleId rule) {
    if (rules[rule].flags & RULE_EXACT)
        return (ShadowBound){0};
    return (ShadowBound){
        MAX(bound_of_result[subject->output.type], bound_of_result[subject->least_exact]),
        (float)(bound_of_term * fabs(subject->weight)), (uint32_t)subject->factor_count};
}

static Checked check_in_scratch(Check *check, const Scratch *scratch, const VendorCall *vendor,
                                const Substitute *substitute) {
    uint32_t *verdicts = cuda_host_pages(shadow_verdicts, sizeof shadow_verdicts);
    if (!verdicts)
        facts_note("the device cannot write to host memory, so calls go unchecked");
    int slot = verdicts ? shadow_claim(substitute->op, substitute->plan->rule) : -1;
    if (slot < 0)
        return (Checked){substitute_run(substitute), .postponed = verdicts != NULL};
    check->params.findings = (ShadowFindings *)(uintptr_t)scratch->base;
    check->params.saved = (char *)(uintptr_t)scratch->base + FINDINGS_BYTES;
    check->params.verdict = verdicts + slot;
    Checked checked = compare(check, vendor, substitute);
    if (!check->reported)
        shadow_verdicts[slot] = VERDICT_ABANDONED;
    return checked;
}

Checked cuda_shadow_check(const CudaQueue *queue, const ShadowSubject *subject,
                          const VendorCall *vendor, const Substitute *substitute) {
    if (driver_is_capturing(queue->stream) || cuda_kernels_load(queue))
        return (Checked){substitute_run(substitute), .postponed = true};
    Check check = {queue, subject, {.bound = bound_for(subject, substitute->plan->rule)}};
    const ShadowView *view = &check.params.view;
    Scratch scratch;
    if (!choose_elements(&check, substitute->checks) ||
        scratch_acquire(queue, FINDINGS_BYTES + view->count * view->element_bytes, &scratch)) {
        facts_note("some calls of %s go unchecked, for lack of scratch",
                   rules[substitute->plan->rule].name);
        return (Checked){.failure = substitute_run(substitute)};
    }
    Checked checked = check_in_scratch(&check, &scratch, vendor, substitute);
    scratch_release(&scratch);
    return checked;
}
