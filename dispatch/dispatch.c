#include "dispatch/dispatch.h"

#include "dispatch/check/budget.h"
#include "dispatch/check/shadow.h"
#include "dispatch/ledger.h"
#include "dispatch/notes.h"
#include "dispatch/profile/profile.h"
#include "dispatch/rollout/graphs.h"
#include "dispatch/settings/settings.h"
#include "shim/clock.h"

/* These failures follow from the job's own calls and libraries, and not from timing or free
 * memory. */
static bool recurs_in_every_run(Decline failure) {
    return failure == DECLINE_NO_TILING || failure == DECLINE_PROBATION ||
           failure == DECLINE_NO_EVIDENCE || failure == DECLINE_DISAGREED;
}

static void note_fallback(const Op *op, RuleId rule, Decline failure) {
    if (rules_promise_bits(op, rule) || recurs_in_every_run(failure))
        return;
    char why[NOTE_BYTES];
    TextBuffer buffer = TEXT_BUFFER(why);
    text_append(&buffer,
                "%s fell back to the vendor's call, so another run may round otherwise: %s",
                rules[rule].name, decline_sentences[failure]);
    notes_mark_irreproducible(why);
}

static bool is_affordable(LedgerEntry *entry) {
    if (!entry->check_kind)
        entry->check_kind = 1 + budget_kind(entry);
    return budget_begin((uint8_t)(entry->check_kind - 1), clock_now_ns());
}

static Checked run_plan(LedgerEntry *entry, const Backend *backend, void *call) {
    Substitute substitute = {backend, call, &entry->op, entry->plan, entry->checks};
    if (settings.verify == 0 || !backend->check || !shadow_is_due(entry) ||
        (budget_applies() && !is_affordable(entry)))
        return (Checked){.failure = substitute_run(&substitute)};
    Checked checked = backend->check(&substitute);
    entry->checks += !checked.postponed;
    if (budget_applies())
        budget_end(checked.postponed, clock_now_ns());
    return checked;
}

static void count_attempt(LedgerEntry *entry, Decline failure) {
    if (failure && failure != entry->last_failure) {
        note_fallback(&entry->op, entry->plan->rule, failure);
        entry->last_failure = failure;
    }
    counter_add(&entry->calls[failure ? OUTCOME_FAILED : OUTCOME_SUBSTITUTED], 1);
}

/* Returns the op's entry if its plan is to run. Otherwise it counts the call and returns NULL. */
static inline LedgerEntry *entry_to_run(Op *op) {
    op->policy = dispatch_policy();
    if (op->policy.mode == MODE_OFF)
        return NULL;
    LedgerEntry *entry = ledger_entry(op);
    bool runs_plan = entry && !entry->decline && op->policy.mode != MODE_OBSERVE;
    graphs_notice(op, runs_plan);
    if (!entry || runs_plan)
        return entry;
    counter_add(&entry->calls[entry->decline ? OUTCOME_DECLINED : OUTCOME_OBSERVED], 1);
    if (!entry->decline)
        profile_note_plan(&entry->gain);
    return NULL;
}

bool dispatch_call(Op *op, const Backend *backend, void *call) {
    LedgerEntry *entry = entry_to_run(op);
    if (!entry)
        return false;
    Checked result = run_plan(entry, backend, call);
    count_attempt(entry, result.failure);
    return !result.failure || result.done;
}

const Plan *dispatch_plan(Op *op) {
    const LedgerEntry *entry = entry_to_run(op);
    return entry ? entry->plan : NULL;
}

void dispatch_count(const Op *op, Decline failure) {
    LedgerEntry *entry = ledger_entry(op);
    if (entry)
        count_attempt(entry, failure);
}

void dispatch_count_forwarded(const char *name, Decline reason) {
    counter_add(ledger_tally(name, reason), 1);
}

const Plan *dispatch_find_plan(Op *op) {
    op->policy = dispatch_policy();
    const LedgerEntry *entry = ledger_entry(op);
    return entry && !entry->decline ? entry->plan : NULL;
}

bool dispatch_keeps_bits(Op *op) {
    op->policy = dispatch_policy();
    const LedgerEntry *entry = ledger_entry(op);
    return entry && (entry->decline || rules_keep_bits(op, entry->plan));
}
