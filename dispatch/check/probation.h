/* Probation compares the first substitution of each vendor's kernel with the kernel itself, in a
 * trial. This file tracks which kernels have passed in this process, which were convicted by a
 * different result, and which calls still need a trial. Any thread may call these functions. */
#pragma once

#include "kernels/check/shadow.h"
#include "rules/rules.h"

#include <stdatomic.h>

enum {
    /* A variant is one of the things that a kernel can compute. Each has its own trial. */
    PROBATION_VARIANTS = UINT8_MAX + 1,
    PROBATION_WORDS = 8192,
    /* A rule that needs every call tried is given up after this many that proved nothing. */
    PROBATION_MOST_TRIALS = 256,
    PROBATION_WAIT_MS = 1000,
    PROBATION_LINE_BYTES = 160
};

/* This is what is known of one kernel. It is never freed. */
typedef struct Probation {
    atomic_bool over[PROBATION_VARIANTS];
    atomic_bool convicted;
    struct Probation *next;
    const void *kernel;
    const char *family;
    struct Variant *variants;
    int convicted_word;
    char line[PROBATION_LINE_BYTES]; /* This is the last op that was tried, cut to fit. */
} Probation;

/* Devices write the results of trials here, so that reading one takes no vendor call. */
extern _Atomic uint32_t probation_words[PROBATION_WORDS];

typedef struct {
    Probation *probation;
    uint8_t variant;
    const Op *op;
    /* The job cannot tell a forwarded call's result from the substitute's. */
    bool allows_rare_trials;
    bool is_capturing; /* The call goes into a graph and will not run now, so it cannot be tried. */
    bool never_waits;  /* The caller loses too little by a late verdict to wait for it. */
    bool is_too_large; /* It is forwarded until a smaller call has passed. */
} Applicant;

/* A Trial permits one call to be tried. Whoever gets it must have the device write a verdict, or
 * else call probation_abandon. */
typedef struct {
    uint32_t ticket; /* This is 0 if the variant has passed, so that the call needs no trial. */
    int verdict_word, passed_word, convicted_word;
    bool may_pass;
} Trial;

/* Returns the kernel's entry, or NULL without memory. `kernel` is the vendor's handle. `family`
 * names it in messages, and must never be freed. */
Probation *probation_of(const void *kernel, const char *family);

static inline bool probation_is_over(const Probation *probation, uint8_t variant) {
    return __builtin_expect(atomic_load_explicit(&probation->over[variant], memory_order_relaxed),
                            true);
}

/* Looks at the verdicts that have arrived, and returns true if the variant's probation is over. */
bool probation_review(Probation *probation, uint8_t variant);

/* Fills in the trial, or gives the reason to forward the call. */
Decline probation_admit(const Applicant *applicant, Trial *trial);

/* Returns true once for a variant, after a trial agreed on data that proved nothing. Its next trial
 * is then due at once, and may be a rehearsal: one on data of Shunt's own. */
bool probation_grant_rehearsal(Probation *probation, uint8_t number);

/* Ends a trial with no verdict from the device. `differs` says that the host saw a difference. */
void probation_abandon(const Trial *trial, bool differs);

/* Waits a bounded time for a variant's first trial, and returns DECLINE_NONE if it has passed. */
Decline probation_outcome(const Applicant *applicant);

/* Warns about each kernel that a device has convicted since the last call. */
void probation_collect(void);
