/* Keeps the shadow checks within 1% of a job's time. One check runs at a time, and the next waits
 * 99 times as long as it took. Kinds of plan take turns, so that a rare kernel is checked as often
 * as a common one. */
#pragma once

#include "dispatch/ledger.h"

enum {
    BUDGET_PERCENT = 1,
    BUDGET_KINDS = 256
};

/* A backend has the device write its clock to the first two, before and after a check. The array
 * fills a whole page for that. */
extern _Atomic int64_t budget_stamps_ns[4096 / sizeof(int64_t)];

/* A larger share than BUDGET_PERCENT is for testing, and gets every check that it asks for. */
bool budget_applies(void);

/* Plans of one kind have the same rule and kernel, and chains the same instructions too. */
uint8_t budget_kind(const LedgerEntry *entry);

/* Returns true if a check of this kind may begin. The caller must then call budget_end. */
bool budget_begin(uint8_t kind, int64_t now_ns);

/* The holder calls this if it is going to queue both stamps. */
void budget_await_stamps(void);

/* A check that was postponed costs nothing, and its kind keeps its turn. */
void budget_end(bool was_postponed, int64_t now_ns);
