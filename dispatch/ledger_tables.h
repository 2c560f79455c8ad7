/* The inside of a ledger, for ledger.c and ledger_visit.c. */
#pragma once

#include "dispatch/ledger.h"
#include "shim/hash.h"

#include <pthread.h>

typedef struct {
    UT_hash_handle hh;
    LedgerEntry entry; /* Its op is the key. */
    Plan plan[];       /* This is allocated only if the op has a plan. */
} EntryNode;

typedef struct {
    UT_hash_handle hh;
    LedgerTally tally; /* Its reason and name are the key. */
} TallyNode;

typedef struct Ledger {
    struct Ledger *next; /* This never changes once the ledger is on the list. */
    atomic_bool claimed;
    pthread_mutex_t lock; /* The owner holds this to change a table, and a visitor to read one. */
    EntryNode *entries;
    TallyNode *tallies;
    LedgerTotals evicted;
} Ledger;

extern Ledger *_Atomic ledger_list;

/* Each returns the table's node for the key, and adds one with no counts if there is none. It
 * returns NULL without memory, or if the table of tallies is full. */
EntryNode *ledger_intern_entry(EntryNode **table, const Op *op, Decline decline, const Plan *plan);
TallyNode *ledger_intern_tally(TallyNode **table, const char *name, Decline reason);

void ledger_add_to_totals(const LedgerEntry *entry, LedgerTotals *totals);
