#include "dispatch/policy.h"

_Atomic Policy policy_word = (Policy){.mode = MODE_NOT_STARTED};
_Thread_local Policy policy_pinned = {.mode = MODE_NOT_STARTED};

void policy_put_in_force(Policy policy) {
    policy_word = policy;
}
