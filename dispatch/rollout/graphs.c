#include "dispatch/rollout/graphs.h"

#include "dispatch/notes.h"
#include "dispatch/policy.h"
#include "dispatch/rollout/policy_layers.h"
#include "dispatch/settings/settings.h"
#include "rules/rules.h"

#include <string.h>

atomic_int graphs_open_captures;

static _Atomic int64_t replays;
static _Atomic int64_t captured_ops;
static _Atomic int64_t ops_unlike_in_arms;

static atomic_bool has_captured;
static atomic_bool may_hold_substitutes;
static _Atomic Policy first_captured_under;
static atomic_bool is_stale;

static void check_policy(void) {
    Policy then = first_captured_under;
    Policy now = policy_in_force();
    if (settings.ab.window || is_stale || policy_has_same_settings(then, now))
        return;
    is_stale = true;
    notes_add("the mode or the rules changed after this job captured CUDA graphs. Those keep the "
              "kernels that they were captured with until the job restarts");
}

void graphs_capture_begins(Policy policy) {
    if (has_captured)
        check_policy();
    else
        first_captured_under = policy;
    has_captured = true;
    graphs_open_captures++;
    if (settings.ab.window)
        policy_layers_count_capture(1);
}

/* A capture that began past the hooks can still end through them, and was never counted. */
void graphs_capture_ends(void) {
    int open = graphs_open_captures;
    do {
        if (!open)
            return;
    } while (!atomic_compare_exchange_weak(&graphs_open_captures, &open, open - 1));
    if (settings.ab.window)
        policy_layers_count_capture(-1);
}

void graphs_count_replay(void) {
    atomic_fetch_add_explicit(&replays, 1, memory_order_relaxed);
    if (has_captured)
        check_policy();
}

/* Prints the rule and its plan, or nothing if the arm leaves the op to the vendor. */
static void print_plan_in_arm(const Op *op, int arm, TextBuffer *out) {
    Op in_arm = *op;
    in_arm.policy = policy_layers_policy_in(&settings.ab_arms[arm]);
    if (in_arm.policy.mode == MODE_OFF || in_arm.policy.mode == MODE_OBSERVE)
        return;
    Decision decision;
    rules_choose(&in_arm, &decision);
    if (decision.decline)
        return;
    PlanFields fields;
    rules_describe(&decision.plan, &fields);
    text_append(out, "%s ", rules[decision.plan.rule].name);
    plan_print(&fields, out);
}

static bool arms_differ(const Op *op) {
    char plans[2][PLAN_LINE_BYTES];
    for (int arm = 0; arm < 2; arm++) {
        TextBuffer buffer = TEXT_BUFFER(plans[arm]);
        print_plan_in_arm(op, arm, &buffer);
    }
    return strcmp(plans[0], plans[1]) != 0;
}

void graphs_note_captured(const Op *op, bool runs_plan) {
    captured_ops++;
    if (runs_plan)
        may_hold_substitutes = true;
    if (settings.ab.window && arms_differ(op))
        ops_unlike_in_arms++;
}

bool graphs_may_hold_substitutes(void) {
    return may_hold_substitutes;
}

void graphs_add_to_record(json_object *record) {
    if (!replays)
        return;
    json_set_int(record, "graph_replays", replays);
    json_set_int(record, "graph_ops", captured_ops);
    json_set_bool(record, "graphs_stale", is_stale);
    if (settings.ab.window)
        json_set_int(record, "ab_graph_ops", ops_unlike_in_arms);
}
