/* The process's options. They are read once, at its first vendor call. */
#pragma once

#include "rules/policy.h"
#include "shim/options.h"

#include <linux/limits.h>

typedef struct {
    int mode; /* a Mode; the one in force is dispatch_policy's */
    int log_level;
    RuleSet disabled;
    RuleSet enabled;
    int64_t scratch_bytes;
    int64_t min_bytes;        /* -1: the device's own */
    char directory[PATH_MAX]; /* empty: keep no record */
} Settings;

extern Settings settings;
extern const Option settings_options[];
extern const int settings_option_count;

/* A bad value is warned about, sets the mode to off and gives false. */
bool settings_read(char *const *environment, Settings *read);
