#include "dispatch/dispatch.h"

#include "dispatch/facts.h"
#include "dispatch/ledger.h"

static void note_fallback(RuleId rule, Decline failure) {
    if (rules[rule].flags & RULE_EXACT)
        return;
    char why[FACTS_NOTE_BYTES];
    TextBuffer buffer = TEXT_BUFFER(why);
    text_append(&buffer,
                "%s fell back to the vendor's call, so another run may round otherwise: %s",
                rules[rule].name, decline_sentences[failure]);
    facts_mark_irreproducible(why);
}

static Outcome carry_out(LedgerEntry *entry, const Backend *backend, void *call) {
    if (entry->decision.decline)
        return OUTCOME_DECLINED;
    if (entry->op.policy.mode == MODE_OBSERVE)
        return OUTCOME_OBSERVED;
    Decline failure = backend->run(call, &entry->op, &entry->decision.plan);
    if (!failure)
        return OUTCOME_SUBSTITUTED;
    if (entry->last_failure != failure)
        note_fallback(entry->decision.plan.rule, failure);
    entry->last_failure = failure;
    return OUTCOME_FAILED;
}

bool dispatch_call(Op *op, const Backend *backend, void *call) {
    op->policy = dispatch_policy();
    if (op->policy.mode == MODE_OFF)
        return false;
    LedgerEntry *entry = ledger_entry(op);
    if (!entry)
        return false;
    Outcome outcome = carry_out(entry, backend, call);
    counter_add(&entry->calls[outcome], 1);
    return outcome == OUTCOME_SUBSTITUTED;
}
