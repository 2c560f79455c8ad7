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

enum {
    POLICY_RULE_BITS = 28
};

typedef struct {
    uint64_t mode : 8;
    uint64_t disabled : POLICY_RULE_BITS; /* The rules in this RuleSet never fire. */
    uint64_t enabled : POLICY_RULE_BITS;  /* Those in this one fire on unmeasured hardware too. */
} Policy;

_Static_assert(sizeof(Policy) == 8 && (int)RULE_COUNT <= POLICY_RULE_BITS, "a policy is one word");

/* Returns false in the modes that forward every call as it is. */
static inline bool policy_acts(Policy policy) {
    return policy.mode == MODE_ON || policy.mode == MODE_EXACT;
}

extern const char *const mode_names[MODE_COUNT];
