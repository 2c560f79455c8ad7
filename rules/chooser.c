#include "rules/chooser.h"

#include <string.h>

Decline chooser_large_reduction(const Op *op) {
    return op_is_small(op, op->device->reduce.size_scale) ? DECLINE_TOO_SMALL : DECLINE_NONE;
}

Decline chooser_run(const Chooser *chooser, const Op *op, bool weigh_cost, Plan *plan) {
    RuleId rule = plan->rule;
    memset(plan, 0, sizeof *plan);
    plan->rule = rule;
    Decline decline = chooser->covers ? chooser->covers(op) : DECLINE_NONE;
    if (!decline && weigh_cost && chooser->worth_planning)
        decline = chooser->worth_planning(op);
    if (!decline)
        decline = weigh_cost && chooser->plan_for_gain ? chooser->plan_for_gain(op, plan)
                                                       : chooser->plan(op, plan);
    if (!decline && weigh_cost && chooser->pays)
        decline = chooser->pays(op, plan);
    return decline;
}

const Chooser no_chooser;
