/* Works out the policy in force, and keeps it up to date as its parts change. It begins with the
 * job's own settings. It then applies the arm of an A/B test, the control file, the canary and the
 * quarantine, each of which can overrule those before it. */
#pragma once

#include "dispatch/rollout/canary.h"
#include "dispatch/settings/override.h"

/* The other functions only store their settings until this has been called. */
void policy_layers_start(void);

void policy_layers_set_canary(CanaryArm arm);
CanaryArm policy_layers_canary(void);

/* Stores an override from the control file. It takes effect at the next policy_layers_commit. */
void policy_layers_request(const Override *override);
void policy_layers_commit(void);

void policy_layers_set_arm(const Override *arm);

/* Returns the policy that would be in force in this arm. */
Policy policy_layers_policy_in(const Override *arm);

/* Adds to the number of graph captures that are open in an A/B test. While one is open, an arm that
 * is off observes instead, so that Shunt learns what the other arm would have captured. */
void policy_layers_count_capture(int change);

/* Disables the rule at once, and for as long as the process lives. */
void policy_layers_quarantine(RuleId rule);

/* Each set has a bit for each TryoutPart. */
void policy_layers_set_parts(unsigned aside, unsigned earned);
