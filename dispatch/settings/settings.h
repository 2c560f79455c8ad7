/* The process's options. They are read once, at its first vendor call. */
#pragma once

#include "dispatch/settings/ab_schedule.h"
#include "dispatch/settings/identity.h"
#include "dispatch/settings/override.h"
#include "shim/options.h"

#include <linux/limits.h>

enum {
    RUN_ID_BYTES = 48
};

enum {
    SPARE_CORE_AUTO,
    SPARE_CORE_ON,
    SPARE_CORE_OFF
};

typedef struct {
    int mode; /* The job asks for this Mode; policy_in_force may overrule it. */
    int log_level;
    int spare_core;
    RuleSet disabled;
    RuleSet enabled;
    int64_t scratch_bytes;
    int64_t min_bytes;        /* With -1 the device's own limit applies. */
    char directory[PATH_MAX]; /* A path is empty if its variable is unset. */
    char plan[PATH_MAX];
    char control[PATH_MAX];
    char job_id[JOB_ID_BYTES];
    double canary; /* This is a share from 0 to 1, or -1 if there is no canary. */
    double verify;
    AbSchedule ab;
    Override ab_arms[2];
    char run_id[RUN_ID_BYTES];
} Settings;

extern Settings settings;
extern const Option settings_options[];
extern const int settings_option_count;

/* After a bad value it warns, sets the mode to off and returns false. */
bool settings_read(char *const *environment, Settings *read);
