/* A policy says which rules the user allows. It fits in one atomic word, so a call reads it without
 * a lock. */
#pragma once

#include "rules/rule_list.h"

#include <stdbool.h>

typedef enum {
    MODE_ON,
    MODE_EXACT,
    MODE_OBSERVE,
    MODE_OFF,
    MODE_COUNT
} Mode;

/* What keeps the vendor's bits is timed against stock in the running job, in these parts. */
typedef enum {
    TRYOUT_CHAINS,
    TRYOUT_QUEUE,
    TRYOUT_KERNELS,
    TRYOUT_PARTS
} TryoutPart;

enum {
    POLICY_RULE_BITS = 27
};

typedef struct {
    uint64_t mode : 4;
    uint64_t disabled : POLICY_RULE_BITS; /* The rules in this RuleSet never fire. */
    uint64_t enabled : POLICY_RULE_BITS;  /* Those in this one fire on unmeasured hardware too. */
    uint64_t aside : TRYOUT_PARTS;        /* These parts fire only as far as they are enabled. */
    uint64_t earned : TRYOUT_PARTS;       /* These fire on unmeasured hardware too. */
} Policy;

_Static_assert(sizeof(Policy) == 8 && (int)RULE_COUNT <= POLICY_RULE_BITS, "a policy is one word");

/* Returns false in the modes that forward every call as it is. */
static inline bool policy_acts(Policy policy) {
    return policy.mode == MODE_ON || policy.mode == MODE_EXACT;
}

/* Compares what users have chosen, and leaves out what Shunt has found by timing. */
static inline bool policy_has_same_settings(Policy a, Policy b) {
    return a.mode == b.mode && a.disabled == b.disabled && a.enabled == b.enabled;
}

extern const char *const mode_names[MODE_COUNT];
