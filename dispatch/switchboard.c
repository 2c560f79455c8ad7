#include "dispatch/switchboard.h"

#include "dispatch/process.h"
#include "dispatch/settings.h"

#include <pthread.h>

/* Held for a few instructions, and only when something changes. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool started;
static CanaryArm canary_arm;
static Change ab_arm = {.mode = MODE_UNCHANGED};
static Change control = {.mode = MODE_UNCHANGED};
static Change requested;
static atomic_bool has_request;
static RuleSet quarantined;

static void publish_and_unlock(void) {
    Policy policy = {settings.mode, settings.disabled, settings.enabled};
    policy = change_apply(&control, change_apply(&ab_arm, policy));
    if (policy.mode != MODE_OFF &&
        (canary_arm == CANARY_CONTROL || canary_arm == CANARY_UNASSIGNED))
        policy.mode = MODE_OBSERVE;
    policy.disabled |= quarantined;
    if (started)
        process_current_policy = policy;
    pthread_mutex_unlock(&lock);
}

void switchboard_start(void) {
    pthread_mutex_lock(&lock);
    started = true;
    publish_and_unlock();
}

void switchboard_set_canary(CanaryArm arm) {
    pthread_mutex_lock(&lock);
    canary_arm = arm;
    publish_and_unlock();
}

CanaryArm switchboard_canary(void) {
    pthread_mutex_lock(&lock);
    CanaryArm arm = canary_arm;
    pthread_mutex_unlock(&lock);
    return arm;
}

void switchboard_request(const Change *change) {
    pthread_mutex_lock(&lock);
    requested = *change;
    has_request = true;
    pthread_mutex_unlock(&lock);
}

void switchboard_commit(void) {
    if (!has_request)
        return;
    pthread_mutex_lock(&lock);
    control = requested;
    has_request = false;
    publish_and_unlock();
}

void switchboard_set_arm(const Change *arm) {
    pthread_mutex_lock(&lock);
    ab_arm = *arm;
    publish_and_unlock();
}

void switchboard_quarantine(RuleId rule) {
    pthread_mutex_lock(&lock);
    quarantined |= RULE_BIT(rule);
    publish_and_unlock();
}
