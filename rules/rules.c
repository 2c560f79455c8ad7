#include "rules/rules.h"

#include <string.h>

#define ROW(id, name, kind, flags, chooser) {name, kind, flags, &(chooser)},

const Rule rules[RULE_COUNT] = {RULES(ROW)};
const char *const mode_names[MODE_COUNT] = {"on", "exact", "observe", "off"};

static Decline barred_plan(const Device *device, Policy policy, RuleId rule, bool keeps_bits) {
    if (policy.disabled & RULE_BIT(rule))
        return DECLINE_DISABLED;
    if (device->advised & RULE_BIT(rule))
        return DECLINE_ADVICE;
    if (policy.mode == MODE_EXACT && !keeps_bits)
        return DECLINE_NOT_EXACT;
    if (!((device->measured | policy.enabled) & RULE_BIT(rule)) &&
        !(rules[rule].flags & RULE_CORRECTS))
        return DECLINE_UNMEASURED;
    return DECLINE_NONE;
}

/* This only ever swaps a plan that has the vendor's bits for the vendor's call, or back. It comes
 * after the choice of a rule, so that timing cannot make way for one that rounds otherwise. */
static Decline after_tryouts(Policy policy, RuleId rule, Decline barred) {
    TryoutPart part = rule == RULE_LAUNCH_QUEUE      ? TRYOUT_QUEUE
                      : rules[rule].kind == OP_CHAIN ? TRYOUT_CHAINS
                                                     : TRYOUT_KERNELS;
    if (barred == DECLINE_UNMEASURED && policy.earned >> part & 1)
        return DECLINE_NONE;
    return !barred && policy.aside >> part & 1 && !(policy.enabled & RULE_BIT(rule))
               ? DECLINE_STEPPED_ASIDE
               : barred;
}

Decline rules_barred(const Device *device, Policy policy, RuleId rule) {
    bool is_exact = rules[rule].flags & RULE_EXACT;
    Decline barred = barred_plan(device, policy, rule, is_exact);
    return is_exact ? after_tryouts(policy, rule, barred) : barred;
}

bool rules_keep_bits(const Op *op, const Plan *plan) {
    const Rule *rule = &rules[plan->rule];
    return rule->flags & RULE_EXACT ||
           (rule->chooser->keeps_bits && rule->chooser->keeps_bits(op, plan));
}

bool rules_promise_bits(const Op *op, RuleId rule) {
    return rules[rule].flags & RULE_EXACT || op->policy.mode == MODE_EXACT ||
           (rules[rule].flags & RULE_EXACT_BY_OP && rules[rule].chooser->keeps_bits(op, NULL));
}

static void choose(const Op *op, bool weigh_cost, Decision *decision) {
    *decision = (Decision){.decline = DECLINE_NO_RULE, .plan.rule = RULE_NONE};
    for (RuleId rule = 0; rule < RULE_COUNT && decision->decline != DECLINE_NONE; rule++) {
        if (rules[rule].kind != op->kind || op->device->foreign & RULE_BIT(rule))
            continue;
        Plan plan;
        plan.rule = rule;
        Decline misfit = chooser_run(rules[rule].chooser, op, weigh_cost, &plan);
        Decline barred =
            barred_plan(op->device, op->policy, rule, !misfit && rules_keep_bits(op, &plan));
        if (!barred && op->kind == OP_MATMUL && op->matmul.no_scratch &&
            !(rules[rule].flags & RULE_CORRECTS))
            barred = DECLINE_REPEATED_CAPTURE;
        if (!misfit && (!barred || decision->plan.rule == RULE_NONE))
            *decision = (Decision){barred, plan};
        else if (decision->decline == DECLINE_NO_RULE)
            decision->decline = misfit;
    }
    if (decision->plan.rule != RULE_NONE && rules_promise_bits(op, decision->plan.rule))
        decision->decline = after_tryouts(op->policy, decision->plan.rule, decision->decline);
}

/* SHUNT_MIN_BYTES=0 makes every rule fire wherever it can run, which is how tests reach them. */
void rules_choose(const Op *op, Decision *decision) {
    choose(op, op->device->min_bytes > 0, decision);
}

void rules_choose_at_any_cost(const Op *op, Decision *decision) {
    choose(op, false, decision);
}

void rules_describe(const Plan *plan, PlanFields *fields) {
    fields->count = 0;
    if (plan->rule != RULE_NONE)
        rules[plan->rule].chooser->describe(plan, fields);
}

static RuleSet rules_named(Text name) {
    RuleSet set = 0;
    for (RuleId rule = 0; rule < RULE_COUNT; rule++) {
        char family[32] = "";
        memcpy(family, rules[rule].name, strcspn(rules[rule].name, "."));
        if (text_equals(name, rules[rule].name) || text_equals(name, family) ||
            text_equals(name, "all"))
            set |= RULE_BIT(rule);
    }
    return set;
}

bool rules_parse_set(Text text, TextBuffer *valid, RuleSet *set) {
    RuleSet found = 0;
    for (Text name; text_next(&text, ", \t", &name);) {
        RuleSet named = rules_named(name);
        if (!named && !text_equals(name, "none")) {
            text_append(valid, "all, none, or a list of these rules and their families:");
            for (RuleId rule = 0; rule < RULE_COUNT; rule++)
                text_append(valid, "%s %s", rule ? "," : "", rules[rule].name);
            return false;
        }
        found |= named;
    }
    *set = found;
    return true;
}

void rules_print_set(RuleSet set, TextBuffer *out) {
    const char *separator = "";
    for (RuleId rule = 0; rule < RULE_COUNT; rule++) {
        if (!(set & RULE_BIT(rule)))
            continue;
        Text family = {rules[rule].name, strcspn(rules[rule].name, ".")};
        Text name = rules_named(family) & ~set ? text_of(rules[rule].name) : family;
        text_append(out, "%s%.*s", separator, TEXT_ARGS(name));
        set &= ~rules_named(name);
        separator = ",";
    }
}
