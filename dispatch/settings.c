#include "dispatch/settings.h"

#include "rules/rules.h"
#include "shim/log.h"

Settings settings;

static bool parse_mode(Text value, void *field, TextBuffer *valid) {
    return option_parse_word(value, mode_names, MODE_COUNT, field, valid);
}

static bool parse_log_level(Text value, void *field, TextBuffer *valid) {
    return option_parse_word(value, log_level_names, LOG_LEVEL_COUNT, field, valid);
}

static bool parse_rules(Text value, void *field, TextBuffer *valid) {
    return rules_parse_set(value, valid, field);
}

const Option settings_options[] = {
    {"SHUNT_MODE", "on", parse_mode, offsetof(Settings, mode),
     "on; exact: only substitutions that give the same bits; observe: change nothing; off"},
    {"SHUNT_DISABLE", "none", parse_rules, offsetof(Settings, disabled),
     "rules or families to leave out"},
    {"SHUNT_ENABLE", "none", parse_rules, offsetof(Settings, enabled),
     "rules to switch on for hardware where they were never measured"},
    {"SHUNT_DIR", NULL, option_parse_path, offsetof(Settings, directory),
     "where each process that used the GPU keeps its record"},
    {"SHUNT_SCRATCH", "256M", option_parse_bytes, offsetof(Settings, scratch_bytes),
     "the most device memory that Shunt takes in a context"},
    {"SHUNT_MIN_BYTES", NULL, option_parse_bytes, offsetof(Settings, min_bytes),
     "replaces the size under which calls are left alone; 0 makes rules fire in tests"},
    {"SHUNT_LOG", "warn", parse_log_level, offsetof(Settings, log_level),
     "error, warn, info or debug, to standard error"},
};

const int settings_option_count = COUNT_OF(settings_options);

bool settings_read(char *const *environment, Settings *read) {
    *read = (Settings){.min_bytes = -1};
    bool valid = options_read(settings_options, settings_option_count, environment, read);
    if (!valid)
        read->mode = MODE_OFF;
    return valid;
}
