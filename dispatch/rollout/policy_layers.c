#include "dispatch/rollout/policy_layers.h"

#include "dispatch/policy.h"
#include "dispatch/settings/settings.h"

#include <pthread.h>

/* The lock is held for a few instructions, and only when something changes. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool started;
static CanaryArm canary_arm;
static Override ab_arm = {.mode = MODE_UNCHANGED};
static Override control = {.mode = MODE_UNCHANGED};
static Override requested;
static atomic_bool has_request;
static RuleSet quarantined;
static unsigned parts_aside, parts_earned;
static int ab_captures;

static Policy policy_in(const Override *arm) {
    Policy policy = {settings.mode, settings.disabled, settings.enabled};
    policy = override_apply(&control, override_apply(arm, policy));
    if (policy.mode != MODE_OFF &&
        (canary_arm == CANARY_CONTROL || canary_arm == CANARY_UNASSIGNED))
        policy.mode = MODE_OBSERVE;
    policy.disabled |= quarantined;
    if (policy_acts(policy)) {
        policy.aside = parts_aside;
        policy.earned = parts_earned;
    }
    return policy;
}

static void publish_and_unlock(void) {
    Policy policy = policy_in(&ab_arm);
    if (policy.mode == MODE_OFF && control.mode != MODE_OFF && ab_captures)
        policy.mode = MODE_OBSERVE;
    if (started)
        policy_put_in_force(policy);
    pthread_mutex_unlock(&lock);
}

void policy_layers_start(void) {
    pthread_mutex_lock(&lock);
    started = true;
    publish_and_unlock();
}

void policy_layers_set_canary(CanaryArm arm) {
    pthread_mutex_lock(&lock);
    canary_arm = arm;
    publish_and_unlock();
}

CanaryArm policy_layers_canary(void) {
    pthread_mutex_lock(&lock);
    CanaryArm arm = canary_arm;
    pthread_mutex_unlock(&lock);
    return arm;
}

void policy_layers_request(const Override *override) {
    pthread_mutex_lock(&lock);
    requested = *override;
    has_request = true;
    pthread_mutex_unlock(&lock);
}

void policy_layers_commit(void) {
    if (!has_request)
        return;
    pthread_mutex_lock(&lock);
    control = requested;
    has_request = false;
    publish_and_unlock();
}

void policy_layers_set_arm(const Override *arm) {
    pthread_mutex_lock(&lock);
    ab_arm = *arm;
    publish_and_unlock();
}

Policy policy_layers_policy_in(const Override *arm) {
    pthread_mutex_lock(&lock);
    Policy policy = policy_in(arm);
    pthread_mutex_unlock(&lock);
    return policy;
}

void policy_layers_count_capture(int change) {
    pthread_mutex_lock(&lock);
    ab_captures += change;
    publish_and_unlock();
}

void policy_layers_quarantine(RuleId rule) {
    pthread_mutex_lock(&lock);
    quarantined |= RULE_BIT(rule);
    publish_and_unlock();
}

void policy_layers_set_parts(unsigned aside, unsigned earned) {
    pthread_mutex_lock(&lock);
    parts_aside = aside;
    parts_earned = earned;
    publish_and_unlock();
}
