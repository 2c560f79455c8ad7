/* The rules are pure functions from an op, with its device and policy, to a plan or a reason to
 * decline. */
#pragma once

#include "rules/chooser.h"

typedef struct {
    const char *name;
    OpKind kind;
    unsigned flags;
    const Chooser *chooser;
} Rule;

/* A rule that fits but may not fire leaves its plan here, beside the reason. */
typedef struct {
    Decline decline; /* The plan is to be run only if this is DECLINE_NONE. */
    Plan plan;       /* Its rule is RULE_NONE if no rule fits. */
} Decision;

extern const Rule rules[RULE_COUNT];

/* Takes the first rule that can run the op, pays and may fire. If none may fire, the decision holds
 * the first plan that fits; if none fits, it holds the first reason other than DECLINE_NO_RULE. */
void rules_choose(const Op *op, Decision *decision);

/* Chooses in the same way, but does not ask whether a rule pays. */
void rules_choose_at_any_cost(const Op *op, Decision *decision);

/* Returns why the policy or the device keeps this rule as a whole from firing, or DECLINE_NONE. */
Decline rules_barred(const Device *device, Policy policy, RuleId rule);

/* Returns true if the plan is built to give the vendor's bits, and so may run in mode exact. */
bool rules_keep_bits(const Op *op, const Plan *plan);

/* Returns true if a plan of this rule that runs under the op's policy must give the vendor's bits.
 */
bool rules_promise_bits(const Op *op, RuleId rule);

void rules_describe(const Plan *plan, PlanFields *fields);

/* Reads a list of rules and families such as "matmul.pad, reduce", or "all" or "none". If a name is
 * unknown, it returns false and writes the valid names to `valid`. */
bool rules_parse_set(Text text, TextBuffer *valid, RuleSet *set);

/* Appends the set in the form that rules_parse_set reads. A complete family is written as its name
 * alone. */
void rules_print_set(RuleSet set, TextBuffer *out);
