#include "rules/matmul/step_search.h"

#include "rules/matmul/panels.h"
#include "rules/matmul/product_model.h"
#include "rules/matmul/skew.h"
#include "rules/op/matmul_faults.h"
#include "rules/tensor/arithmetic.h"

static Decline consider(const Op *op, MatmulPlan plan, const Rivals *rivals) {
    Decline decline = step_cost_add_up(op, rivals, &plan);
    if (decline)
        return decline;
    /* If scratch ran out, the call would be forwarded to a kernel that drops the end of k. So such
     * a call is left to matmul.splitk_tail. */
    if (plan.scratch_bytes && matmul_drops_tail(&op->matmul, &op->matmul.choice))
        return DECLINE_NO_GAIN;
    *rivals->best = plan;
    return DECLINE_NONE;
}

/* Shortens the panels by up to an eighth, if their tiles then fill the GPU a whole number of times.
 */
static void trim_to_waves(const Device *device, const MatmulOp *merged, MatmulPlan *plan) {
    enum {
        TILE_ALONG = 128,
        TILE_ACROSS = 256
    };
    MatmulAxis axis = plan->outer == AXIS_M ? AXIS_N : AXIS_M;
    int64_t across = ceil_div(plan->panel[plan->outer], TILE_ACROSS);
    int64_t waves = plan->panel[axis] / TILE_ALONG * across / device->sm_count;
    int64_t trimmed = waves * device->sm_count / across * TILE_ALONG;
    if (plan->panel[axis] < merged->size[axis] &&
        trimmed >= plan->panel[axis] - plan->panel[axis] / 8)
        plan->panel[axis] = trimmed;
}

static bool may_lead(const Device *device, MatmulPlan least, int64_t panels, const Rivals *rivals) {
    int more = (int)MIN(panels, MATMUL_MAX_STEPS) - 1;
    least.products += more;
    least.time_us += more * device->matmul.launch_us;
    return step_cost_leads(device, &least, rivals);
}

/* Cutting one output axis into more panels leaves room for longer ones along the other. Sets
 * `whole` if one panel holds everything, which leaves no other cut to try. */
static Decline improve_panels(const Op *op, const MatmulOp *merged, MatmulPlan draft, bool in_place,
                              bool *whole, const Rivals *rivals) {
    enum {
        MAX_OUTER_PARTS = 256
    };
    MatmulPlan fitted = draft;
    fitted.folded = in_place ? AXIS_BATCH : draft.folded;
    MatmulPlan least = step_cost_lower_bound(op, merged, &fitted);
    if (!step_cost_leads(op->device, &least, rivals))
        return DECLINE_NO_GAIN;
    Decline outcome = DECLINE_SCRATCH_CAP;
    for (int64_t parts = 1; parts <= MAX_OUTER_PARTS && may_lead(op->device, least, parts, rivals);
         parts *= 2) {
        if (!panels_fit(merged, parts, &fitted))
            continue;
        if (in_place)
            trim_to_waves(op->device, merged, &fitted);
        int64_t panels = 1;
        for (MatmulAxis axis = 0; axis < AXIS_K; axis++) {
            draft.panel[axis] = fitted.panel[axis];
            panels *= ceil_div(merged->size[axis], draft.panel[axis]);
        }
        Decline decline = may_lead(op->device, least, panels, rivals) ? consider(op, draft, rivals)
                                                                      : DECLINE_NO_GAIN;
        outcome = outcome ? decline : outcome;
        *whole = panels == 1;
        if (panels == ceil_div(merged->size[draft.outer], draft.panel[draft.outer]))
            break;
    }
    return outcome;
}

Decline step_search_improve(const Op *op, const MatmulPlan *draft, const Rivals *rivals) {
    MatmulOp merged = op->matmul;
    bool in_place =
        !draft->folded || matmul_merge(&op->matmul, draft->folded, draft->batch_inner, &merged);
    MatmulPlan plan = *draft;
    plan.vendor_us = product_model_us(op->device, &op->matmul);
    /* Skew is tried first, because where it wins, the lower bound alone rules out most panels. */
    MatmulPlan skewed = plan;
    skewed.skew_bytes = in_place && draft->pads ? skew_fit(op->device, &merged) : 0;
    if (skewed.skew_bytes &&
        may_lead(op->device, step_cost_lower_bound(op, &merged, &skewed), 1, rivals))
        consider(op, skewed, rivals);
    Decline decline = DECLINE_SCRATCH_CAP;
    bool whole = false;
    for (plan.outer = AXIS_M; plan.outer <= AXIS_N && !whole; plan.outer++)
        if (in_place || plan.outer != draft->folded)
            decline = improve_panels(op, &merged, plan, in_place, &whole, rivals);
    return rivals->best->products ? DECLINE_NONE : decline;
}

/* Where an axis is shorter than a vector, the call is nearly a matrix times a vector. cuBLAS has
 * other kernels for that, which the estimates leave out. */
Decline step_search_vouch(const Op *op, const Plan *plan) {
    for (MatmulAxis axis = AXIS_M; axis < MATMUL_AXES; axis++)
        if (plan->matmul.copies && axis != plan->matmul.folded &&
            op->matmul.size[axis] < matmul_vector(&op->matmul))
            return DECLINE_NO_GAIN;
    return DECLINE_NONE;
}
