/* Each thread's plan cache and counters. A hit takes no lock and writes no shared cache line. A
 * thread that exits leaves its ledger to the next new one, so counts survive and memory is bounded
 * by the most threads that ever made vendor calls at once. */
#pragma once

#include "rules/estimate.h"
#include "rules/rules.h"

#include <stdatomic.h>

enum {
    LEDGER_MAX_OPS = 2048,
    LEDGER_MAX_TALLIES = 2048,
    LEDGER_NAME_BYTES = 512
};

/* Only one thread writes a counter, so adding needs no locked instruction. Any thread may read
 * it. */
typedef _Atomic uint64_t Counter;

static inline void counter_add(Counter *counter, uint64_t amount) {
    uint64_t before = atomic_load_explicit(counter, memory_order_relaxed);
    atomic_store_explicit(counter, before + amount, memory_order_relaxed);
}

typedef enum {
    OUTCOME_SUBSTITUTED,
    OUTCOME_OBSERVED, /* The plan would have run, but the mode is observe. */
    OUTCOME_DECLINED, /* The rules declined the op, and the decision says why. */
    OUTCOME_FAILED,   /* The backend could not run the plan, so the call was forwarded. */
    OUTCOME_COUNT
} Outcome;

typedef struct {
    Counter calls[OUTCOME_COUNT];
    _Atomic Decline last_failure;
    uint64_t checks;     /* This counts the shadow checks begun. Only the owning thread reads it. */
    uint16_t check_kind; /* This is 1 more than the plan's kind for the budget, once it is known. */
    Gain gain;
    Decline decline;
    const Plan *plan; /* If no rule has one, this is a plan whose rule is RULE_NONE. */
    Op op;
} LedgerEntry;

/* Returns the reason for which the declined calls, or the failed ones, were forwarded. */
static inline Decline ledger_reason(const LedgerEntry *entry, Outcome outcome) {
    return outcome == OUTCOME_FAILED ? entry->last_failure : entry->decline;
}

/* Estimates the time that the calls with this outcome save if all are substituted. */
static inline uint64_t ledger_gain_ns(const LedgerEntry *entry, Outcome outcome) {
    return estimate_total_ns(&entry->gain, entry->calls[outcome]);
}

/* A tally counts calls that were never decoded into an op, by the kernel's or function's name. One
 * whose reason is DECLINE_NONE counts the chains that its name has ended. */
typedef struct {
    Counter calls;
    Decline reason;
    char name[LEDGER_NAME_BYTES];
} LedgerTally;

/* The totals count every call that became an op, even if its entry has since been evicted. */
typedef struct {
    uint64_t calls[RULE_COUNT + 1][OUTCOME_COUNT]; /* The last row is for RULE_NONE. */
    uint64_t gain_ns[RULE_COUNT + 1][OUTCOME_COUNT];
    uint64_t gain_launches[RULE_COUNT + 1][OUTCOME_COUNT];
    uint64_t gain_bytes[RULE_COUNT + 1][OUTCOME_COUNT];
    uint64_t forwarded[DECLINE_COUNT];
} LedgerTotals;

typedef struct {
    void (*entry)(void *context, const LedgerEntry *entry);
    void (*tally)(void *context, const LedgerTally *tally);
    void *context;
} LedgerVisitor;

/* Returns the calling thread's entry for the op, or NULL without memory. On a miss the rules
 * decide, and a full cache drops its oldest entry. The entry is valid until the thread's next
 * ledger_entry. */
LedgerEntry *ledger_entry(const Op *op);

/* This grows whenever one of the calling thread's entries may have gone. A pointer into an entry
 * can be kept for as long as it does not. */
extern _Thread_local uint64_t ledger_epoch;

/* Returns the calling thread's counter for this name, which is valid while the thread lives. Names
 * past LEDGER_MAX_TALLIES share one counter, called "other". */
Counter *ledger_tally(const char *name, Decline reason);

/* These count the calls that went through a queue, and those that would have. Each is also counted
 * as an op or by its name, so no total includes them. */
extern Counter ledger_queued[OUTCOME_OBSERVED + 1];

static inline void ledger_count_queued(bool is_observed) {
    atomic_fetch_add_explicit(&ledger_queued[is_observed ? OUTCOME_OBSERVED : OUTCOME_SUBSTITUTED],
                              1, memory_order_relaxed);
}

/* Adds 1 to a tally, which it finds by the name's address. So the name must never be freed. */
void ledger_count_named(const char *name, Decline reason);

static inline void ledger_count_chain_end(const char *cause) {
    ledger_count_named(cause, DECLINE_NONE);
}

/* Visits each op and each name once, summed over the threads. No lock is held during a callback. */
void ledger_visit(const LedgerVisitor *visitor, LedgerTotals *totals);
