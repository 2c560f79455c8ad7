/* The code of one rule. It answers two questions apart: can the rule run this op, and does that
 * pay? Each is asked before planning, where a refusal costs little, and again with the plan. */
#pragma once

#include "rules/decline.h"
#include "rules/op/op.h"
#include "rules/plan/fields.h"
#include "rules/plan/plan.h"

/* The functions before `describe` are called in this order, until one declines. DECLINE_NO_RULE
 * means that the op is another rule's case. All but `plan` and `describe` may be NULL. */
typedef struct {
    /* Can it run? These are the checks that need no plan, such as those of the types. */
    Decline (*covers)(const Op *op);
    /* Does it pay? This refuses what is too small to gain, before any time goes into a plan. */
    Decline (*worth_planning)(const Op *op);
    /* Can it run? This fills in a plan that is zeroed but for its rule. The plan must be correct
     * even for an op that `worth_planning` or `pays` would refuse. */
    Decline (*plan)(const Op *op, Plan *plan);
    /* A rule that searches among many plans may give this too. It is called in the place of `plan`
     * where cost is weighed, and drops each candidate as soon as it cannot beat the vendor. */
    Decline (*plan_for_gain)(const Op *op, Plan *plan);
    /* Does it pay? This refuses a plan that is not expected to beat the vendor's kernel. */
    Decline (*pays)(const Op *op, const Plan *plan);

    void (*describe)(const Plan *plan, PlanFields *fields);
    /* A rule that is not exact as a whole may have plans that give the vendor's bits. */
    bool (*keeps_bits)(const Op *op, const Plan *plan);
} Chooser;

#define RULE_CHOOSER(id, name, kind, flags, chooser) extern const Chooser chooser;
RULES(RULE_CHOOSER) /* NOLINT(readability-redundant-declaration): some rules share a chooser. */
#undef RULE_CHOOSER

/* This is the `worth_planning` of rules that add up their input: sums, norms and softmaxes. It
 * refuses an op that is too small for such a kernel to gain. */
Decline chooser_large_reduction(const Op *op);

/* Plans the op for the rule that plan->rule names. Without `weigh_cost`, it asks only whether the
 * rule can run the op. */
Decline chooser_run(const Chooser *chooser, const Op *op, bool weigh_cost, Plan *plan);
