#include "dispatch/check/shadow.h"

#include "dispatch/check/probation.h"
#include "dispatch/notes.h"
#include "dispatch/rollout/policy_layers.h"
#include "dispatch/settings/settings.h"
#include "shim/log.h"

typedef enum {
    SLOT_FREE,
    SLOT_HELD,
    SLOT_WAITING
} SlotState;

typedef struct {
    _Atomic SlotState state; /* Only the thread that sets this to SLOT_HELD may use the rest. */
    RuleId rule;
    Op op;
} Slot;

_Alignas(4096) _Atomic uint32_t shadow_verdicts[SHADOW_SLOTS];

static Slot slots[SHADOW_SLOTS];
static atomic_uint next_slot;

static struct {
    _Atomic uint64_t checked, mismatches;
    const char *_Atomic first_mismatch;
    char line[OP_LINE_BYTES];
} results[RULE_COUNT];

/* A rule that corrects a vendor's fault is never checked, since the vendor's result may be
 * wrong. */
bool shadow_is_due(const LedgerEntry *entry) {
    return (double)entry->checks <= (double)entry->calls[OUTCOME_SUBSTITUTED] * settings.verify &&
           !(rules[entry->plan->rule].flags & RULE_CORRECTS);
}

static void quarantine(RuleId rule, const Op *op) {
    policy_layers_quarantine(rule);
    TextBuffer line = TEXT_BUFFER(results[rule].line);
    op_print(op, &line);
    results[rule].first_mismatch = line.data;
    log_error("%s gave another result than the vendor's call, and is quarantined in this process. "
              "The job has already used that result. The op: shunt explain --device %s %s",
              rules[rule].name, op->device->name, line.data);
    if (!rules_promise_bits(op, rule))
        notes_mark_irreproducible("a quarantine changed rounding in the middle of the run");
}

static bool hold(Slot *slot, SlotState expected) {
    return atomic_compare_exchange_strong(&slot->state, &expected, SLOT_HELD);
}

static void collect(int index) {
    Slot *slot = &slots[index];
    if (slot->state != SLOT_WAITING || shadow_verdicts[index] == VERDICT_PENDING ||
        !hold(slot, SLOT_WAITING))
        return;
    /* The verdict is read again, since another thread may have reused the slot before it was
     * held. */
    Verdict verdict = shadow_verdicts[index];
    if (verdict == VERDICT_AGREES || verdict == VERDICT_DIFFERS)
        results[slot->rule].checked++;
    if (verdict == VERDICT_DIFFERS && results[slot->rule].mismatches++ == 0)
        quarantine(slot->rule, &slot->op);
    slot->state = verdict == VERDICT_PENDING ? SLOT_WAITING : SLOT_FREE;
}

void shadow_collect(void) {
    for (int index = 0; index < SHADOW_SLOTS; index++)
        collect(index);
    probation_collect();
}

/* Slots are used in turn, so the next is the one whose verdict has had longest to arrive. */
int shadow_claim(const Op *op, RuleId rule) {
    int index = (int)(next_slot++ % SHADOW_SLOTS);
    Slot *slot = &slots[index];
    collect(index);
    if (!hold(slot, SLOT_FREE))
        return -1;
    slot->rule = rule;
    slot->op = *op;
    shadow_verdicts[index] = VERDICT_PENDING;
    slot->state = SLOT_WAITING;
    return index;
}

ShadowResults shadow_results(RuleId rule) {
    return (ShadowResults){results[rule].checked, results[rule].mismatches,
                           results[rule].first_mismatch};
}
