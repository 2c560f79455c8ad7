/* The inside of a ledger, for ledger.c and ledger_visit.c. */
#pragma once

#include "dispatch/ledger.h"
#include "shim/hash.h"

#include <pthread.h>

typedef struct {
    UT_hash_handle hh;
    LedgerEntry entry; /* keyed by its op */
} EntryNode;

typedef struct {
    UT_hash_handle hh;
    LedgerTally tally; /* keyed by its reason and name */
} TallyNode;

typedef struct Ledger {
    struct Ledger *next; /* fixed once the ledger is on the list */
    atomic_bool claimed;
    pthread_mutex_t lock; /* the owner holds it to change a table, a visitor to read one */
    EntryNode *entries;
    TallyNode *tallies;
    LedgerTotals evicted;
} Ledger;

extern Ledger *_Atomic ledger_list;

/* Both return the table's own node, adding a copy with no counts if there is none; or NULL. */
EntryNode *ledger_intern_entry(EntryNode **table, const Op *op, const Decision *decision);
TallyNode *ledger_intern_tally(TallyNode **table, const char *name, Decline reason);

void ledger_add_to_totals(const LedgerEntry *entry, LedgerTotals *totals);
