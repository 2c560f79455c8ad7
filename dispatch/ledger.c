#include "dispatch/ledger_tables.h"
#include "shim/log.h"
#include "shim/thread_cache.h"

#include <stdlib.h>

Ledger *_Atomic ledger_list;
_Thread_local uint64_t ledger_epoch;
_Alignas(64) Counter ledger_queued[OUTCOME_OBSERVED + 1];

static _Thread_local Ledger *own;
static _Thread_local Counter uncounted; /* This takes the counts for which there is no memory. */
static pthread_key_t release_key;
static bool have_release_key;

/* This takes no lock, because it also runs in a forked child. */
static void release(void *ledger) {
    own = NULL;
    ledger_epoch++;
    ((Ledger *)ledger)->claimed = false;
}

static void create_release_key(void) {
    have_release_key = pthread_key_create(&release_key, release) == 0;
}

static Ledger *claim(void) {
    for (Ledger *ledger = ledger_list; ledger; ledger = ledger->next)
        if (!atomic_exchange(&ledger->claimed, true))
            return ledger;
    Ledger *ledger = malloc(sizeof *ledger);
    if (!ledger)
        return NULL;
    *ledger = (Ledger){.next = ledger_list, .claimed = true, .lock = PTHREAD_MUTEX_INITIALIZER};
    while (!atomic_compare_exchange_weak(&ledger_list, &ledger->next, ledger))
        continue;
    return ledger;
}

static Ledger *own_ledger(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (own)
        return own;
    pthread_once(&once, create_release_key);
    own = claim();
    if (own && have_release_key)
        pthread_setspecific(release_key, own);
    return own;
}

/* A job whose shapes keep changing makes a node at every call, and each new page of them is a page
 * fault. A plan would be two thirds of a node, so an op without one gets no room for it. */
static EntryNode *new_node(Decline decline, const Plan *plan) {
    static const Plan no_plan = {RULE_NONE};
    bool has_plan = plan->rule != RULE_NONE;
    EntryNode *node = malloc(sizeof *node + has_plan * sizeof *plan);
    if (!node)
        return NULL;
    memset(node, 0, has_plan ? sizeof *node : offsetof(EntryNode, entry.op));
    node->entry.decline = decline;
    node->entry.plan = has_plan ? memcpy(node->plan, plan, sizeof *plan) : &no_plan;
    return node;
}

EntryNode *ledger_intern_entry(EntryNode **table, const Op *op, Decline decline, const Plan *plan) {
    size_t key_bytes = op_key_bytes(op);
    EntryNode *node;
    HASH_FIND(hh, *table, op, key_bytes, node);
    if (node || !(node = new_node(decline, plan)))
        return node;
    memcpy(&node->entry.op, op, key_bytes);
    if (plan->rule != RULE_NONE)
        node->entry.gain = estimate_gain(op, plan);
    HASH_ADD(hh, *table, entry.op, key_bytes, node);
    if (HASH_ADDED(node))
        return node;
    free(node);
    return NULL;
}

TallyNode *ledger_intern_tally(TallyNode **table, const char *name, Decline reason) {
    LedgerTally wanted = {.reason = reason};
    size_t length = strnlen(name, sizeof wanted.name - 1);
    memcpy(wanted.name, name, length);
    size_t key_bytes = offsetof(LedgerTally, name) - offsetof(LedgerTally, reason) + length;
    TallyNode *node;
    HASH_FIND(hh, *table, &wanted.reason, key_bytes, node);
    if (node)
        return node;
    if (HASH_COUNT(*table) >= LEDGER_MAX_TALLIES && strcmp(name, "other") != 0)
        return NULL;
    if (!(node = malloc(sizeof *node)))
        return NULL;
    node->tally = wanted;
    HASH_ADD(hh, *table, tally.reason, key_bytes, node);
    if (HASH_ADDED(node))
        return node;
    free(node);
    return NULL;
}

void ledger_add_to_totals(const LedgerEntry *entry, LedgerTotals *totals) {
    RuleId rule = entry->plan->rule;
    for (Outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        uint64_t calls = entry->calls[outcome];
        totals->calls[rule][outcome] += calls;
        totals->gain_ns[rule][outcome] += estimate_total_ns(&entry->gain, calls);
        totals->gain_launches[rule][outcome] += calls * entry->gain.launches;
        totals->gain_bytes[rule][outcome] += calls * entry->gain.bytes;
        if (outcome == OUTCOME_DECLINED || outcome == OUTCOME_FAILED)
            totals->forwarded[ledger_reason(entry, outcome)] += calls;
    }
}

static void evict_oldest(Ledger *ledger) {
    EntryNode *oldest = ledger->entries;
    ledger_add_to_totals(&oldest->entry, &ledger->evicted);
    HASH_DEL(ledger->entries, oldest);
    free(oldest);
    ledger_epoch++;
}

static void log_decision(const Op *op, const Decision *decision) {
    char line[OP_LINE_BYTES];
    TextBuffer buffer = TEXT_BUFFER(line);
    op_print(op, &buffer);
    log_debug("%s: %s", line,
              decision->decline ? decline_sentences[decision->decline]
                                : rules[decision->plan.rule].name);
}

/* This is not inlined, so that a cache hit does not pay for its large stack frame. */
__attribute__((noinline)) static EntryNode *decide(Ledger *ledger, const Op *op) {
    Decision decision;
    rules_choose(op, &decision);
    if (log_enabled(LOG_DEBUG))
        log_decision(op, &decision);
    pthread_mutex_lock(&ledger->lock);
    if (HASH_COUNT(ledger->entries) >= LEDGER_MAX_OPS)
        evict_oldest(ledger);
    EntryNode *node = ledger_intern_entry(&ledger->entries, op, decision.decline, &decision.plan);
    pthread_mutex_unlock(&ledger->lock);
    return node;
}

LedgerEntry *ledger_entry(const Op *op) {
    Ledger *ledger = own_ledger();
    if (!ledger)
        return NULL;
    size_t key_bytes = op_key_bytes(op);
    EntryNode *node;
    HASH_FIND(hh, ledger->entries, op, key_bytes, node);
    if (!node)
        node = decide(ledger, op);
    return node ? &node->entry : NULL;
}

Counter *ledger_tally(const char *name, Decline reason) {
    Ledger *ledger = own_ledger();
    if (!ledger)
        return &uncounted;
    pthread_mutex_lock(&ledger->lock);
    TallyNode *node = ledger_intern_tally(&ledger->tallies, name, reason);
    if (!node)
        node = ledger_intern_tally(&ledger->tallies, "other", reason);
    pthread_mutex_unlock(&ledger->lock);
    return node ? &node->tally.calls : &uncounted;
}

void ledger_count_named(const char *name, Decline reason) {
    static _Thread_local ThreadCache counters;
    const uintptr_t key[] = {(uintptr_t)name, reason};
    Counter **cached = thread_cache_find(&counters, key, sizeof key);
    Counter *counter = cached ? *cached : ledger_tally(name, reason);
    if (!cached && (cached = thread_cache_add(&counters, key, sizeof key, sizeof *cached,
                                              2 * LEDGER_MAX_TALLIES)))
        *cached = counter;
    counter_add(counter, 1);
}
