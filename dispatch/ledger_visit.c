/* Sums the threads' ledgers into a private copy, so that a slow visitor never holds up a launch. */
#include "dispatch/ledger_tables.h"

#include <stdlib.h>

static void add_entry(Ledger *sum, const LedgerEntry *entry, LedgerTotals *totals) {
    unsigned before = HASH_COUNT(sum->entries);
    EntryNode *node = ledger_intern_entry(&sum->entries, &entry->op, entry->decline, entry->plan);
    /* Each thread that has the op planned it for itself. */
    if (node && HASH_COUNT(sum->entries) == before)
        node->entry.gain.planning_ns += entry->gain.planning_ns;
    for (Outcome outcome = 0; node && outcome < OUTCOME_COUNT; outcome++)
        counter_add(&node->entry.calls[outcome], entry->calls[outcome]);
    /* The totals are read after the row, so that a total is never less than the sum of its rows. */
    ledger_add_to_totals(entry, totals);
    if (node && entry->last_failure)
        node->entry.last_failure = entry->last_failure;
}

static void add_evicted(const LedgerTotals *evicted, LedgerTotals *totals) {
    for (RuleId rule = 0; rule <= RULE_NONE; rule++) {
        for (Outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
            totals->calls[rule][outcome] += evicted->calls[rule][outcome];
            totals->gain_ns[rule][outcome] += evicted->gain_ns[rule][outcome];
            totals->gain_launches[rule][outcome] += evicted->gain_launches[rule][outcome];
            totals->gain_bytes[rule][outcome] += evicted->gain_bytes[rule][outcome];
        }
    }
    for (Decline reason = 0; reason < DECLINE_COUNT; reason++)
        totals->forwarded[reason] += evicted->forwarded[reason];
}

static void add_ledger(Ledger *sum, const Ledger *ledger, LedgerTotals *totals) {
    add_evicted(&ledger->evicted, totals);
    for (const EntryNode *node = ledger->entries; node; node = node->hh.next)
        add_entry(sum, &node->entry, totals);
    for (const TallyNode *node = ledger->tallies; node; node = node->hh.next) {
        const LedgerTally *tally = &node->tally;
        TallyNode *copy = ledger_intern_tally(&sum->tallies, tally->name, tally->reason);
        if (!copy)
            copy = ledger_intern_tally(&sum->tallies, "other", tally->reason);
        if (copy)
            counter_add(&copy->tally.calls, tally->calls);
    }
}

void ledger_visit(const LedgerVisitor *visitor, LedgerTotals *totals) {
    Ledger sum = {0};
    *totals = (LedgerTotals){0};
    for (Ledger *ledger = ledger_list; ledger; ledger = ledger->next) {
        pthread_mutex_lock(&ledger->lock);
        add_ledger(&sum, ledger, totals);
        pthread_mutex_unlock(&ledger->lock);
    }
    EntryNode *entry = sum.entries;
    TallyNode *tally = sum.tallies;
    HASH_CLEAR(hh, sum.entries);
    HASH_CLEAR(hh, sum.tallies);
    for (EntryNode *next; entry; entry = next) {
        next = entry->hh.next;
        visitor->entry(visitor->context, &entry->entry);
        free(entry);
    }
    for (TallyNode *next; tally; tally = next) {
        next = tally->hh.next;
        if (tally->tally.calls)
            visitor->tally(visitor->context, &tally->tally);
        free(tally);
    }
}
