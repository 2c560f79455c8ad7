#include "dispatch/dispatch.h"

#include "dispatch/ledger.h"

static Outcome carry_out(LedgerEntry *entry, const Backend *backend, void *call) {
    if (entry->decision.decline)
        return OUTCOME_DECLINED;
    if (entry->op.policy.mode == MODE_OBSERVE)
        return OUTCOME_OBSERVED;
    Decline failure = backend->run(call, &entry->op, &entry->decision.plan);
    if (!failure)
        return OUTCOME_SUBSTITUTED;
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
