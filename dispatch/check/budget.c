#include "dispatch/check/budget.h"

#include "dispatch/rollout/steps.h"
#include "dispatch/settings/settings.h"
#include "shim/clock.h"
#include "shim/hash.h"

#include <pthread.h>
#include <sys/param.h>

/* Timed work gets two thirds of the budget. The rest is for what no stamp shows, such as the job's
 * data that a check pushes out of the caches. */
static const int64_t pause_factor = 150 / BUDGET_PERCENT - 1;
static const int64_t least_round_patience_ns = NS_PER_SECOND / 10;
/* A stamp that has not come by then was lost with its context. */
static const int64_t stamp_patience_ns = 60 * NS_PER_SECOND;

_Alignas(4096) _Atomic int64_t budget_stamps_ns[4096 / sizeof(int64_t)];

static _Atomic int64_t opens_at_ns;

/* The thread that is checking holds the lock, which guards the rest. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_had_turn[BUDGET_KINDS];
static struct {
    uint8_t kind;
    int64_t began_ns, ended_ns, round_patience_ns;
    bool awaits_stamps;
} latest;

bool budget_applies(void) {
    return settings.verify > 0 && settings.verify <= BUDGET_PERCENT / 100.0;
}

uint8_t budget_kind(const LedgerEntry *entry) {
    PlanFields fields;
    rules_describe(entry->plan, &fields);
    unsigned hash = entry->plan->rule;
    for (const PlanField *field = fields.field; field < fields.field + fields.count; field++)
        if (field->type == FIELD_WORD)
            hash = 31 * hash + hash_bytes(field->word, strlen(field->word));
    const ChainOp *chain = &entry->op.chain;
    if (entry->op.kind == OP_CHAIN)
        hash += hash_bytes(chain->instruction, chain->instructions * sizeof *chain->instruction);
    return (uint8_t)(hash % BUDGET_KINDS);
}

/* The device may get to a check long after the host has queued it, so its pause starts now. */
static bool has_paid_for_device(int64_t now_ns) {
    if (!latest.awaits_stamps)
        return true;
    int64_t ended = budget_stamps_ns[1];
    latest.awaits_stamps = !ended && now_ns - latest.ended_ns < stamp_patience_ns;
    int64_t unpaid_ns = ended - budget_stamps_ns[0] - (latest.ended_ns - latest.began_ns);
    if (ended && unpaid_ns > 0)
        opens_at_ns = now_ns + pause_factor * unpaid_ns;
    return !latest.awaits_stamps && now_ns >= opens_at_ns;
}

/* If no kind that is still to have its turn has come for two steps, a new round begins. */
static bool has_turn(uint8_t kind, int64_t now_ns) {
    if (has_had_turn[kind] && now_ns - opens_at_ns >= latest.round_patience_ns)
        memset(has_had_turn, 0, sizeof has_had_turn);
    return !has_had_turn[kind];
}

bool budget_begin(uint8_t kind, int64_t now_ns) {
    if (now_ns < opens_at_ns || pthread_mutex_trylock(&lock))
        return false;
    if (now_ns < opens_at_ns || !has_paid_for_device(now_ns) || !has_turn(kind, now_ns)) {
        pthread_mutex_unlock(&lock);
        return false;
    }
    latest.kind = kind;
    latest.began_ns = now_ns;
    return true;
}

void budget_await_stamps(void) {
    budget_stamps_ns[0] = budget_stamps_ns[1] = 0;
    latest.awaits_stamps = true;
}

void budget_end(bool was_postponed, int64_t now_ns) {
    if (!was_postponed) {
        has_had_turn[latest.kind] = true;
        latest.ended_ns = now_ns;
        latest.round_patience_ns = MAX(2 * steps_typical_ns(), least_round_patience_ns);
        opens_at_ns = now_ns + pause_factor * (now_ns - latest.began_ns);
    }
    pthread_mutex_unlock(&lock);
}
