#include "dispatch/settings/settings.h"

#include "dispatch/settings/override_text.h"
#include "rules/rules.h"
#include "shim/log.h"

#include <string.h>

Settings settings;

static bool parse_mode(Text value, void *field, TextBuffer *valid) {
    return option_parse_word(value, mode_names, MODE_COUNT, field, valid);
}

/* An error reports a wrong result, so a request for silence still leaves errors on. */
static bool parse_log_level(Text value, void *field, TextBuffer *valid) {
    static const char *const silence[] = {"off", "none", "false", "0"};
    if (text_find(value, silence, COUNT_OF(silence)) >= 0)
        value = text_of(log_level_names[LOG_ERROR]);
    return option_parse_word(value, log_level_names, LOG_LEVEL_COUNT, field, valid);
}

static bool parse_spare_core(Text value, void *field, TextBuffer *valid) {
    static const char *const words[] = {"auto", "on", "off"};
    return option_parse_word(value, words, COUNT_OF(words), field, valid);
}

static bool parse_rules(Text value, void *field, TextBuffer *valid) {
    return rules_parse_set(value, valid, field);
}

static bool copy_text(Text value, size_t capacity, void *field) {
    TextBuffer copy = text_buffer(field, capacity);
    text_append(&copy, "%.*s", TEXT_ARGS(value));
    return value.length < capacity;
}

static bool parse_job_id(Text value, void *field, TextBuffer *valid) {
    text_append(valid, "any text of under %d bytes", JOB_ID_BYTES);
    return copy_text(value, JOB_ID_BYTES, field);
}

static bool parse_run_id(Text value, void *field, TextBuffer *valid) {
    text_append(valid, "under %d bytes, with no slash", RUN_ID_BYTES);
    return !memchr(value.start, '/', value.length) && copy_text(value, RUN_ID_BYTES, field);
}

static bool parse_window(Text value, void *field, TextBuffer *valid) {
    text_append(valid, "a number of steps up to %d", AB_MAX_WINDOW);
    return text_to_count(value, field) && *(int64_t *)field <= AB_MAX_WINDOW;
}

static bool parse_step(Text value, void *field, TextBuffer *valid) {
    text_append(valid, "a step's number");
    return text_to_count(value, field);
}

static bool parse_arm(Text value, void *field, TextBuffer *valid) {
    text_append(valid, "a mode, or settings such as mode=on;disable=matmul. Here ");
    *(Override *)field = OVERRIDE_NONE;
    return override_text_parse(value, valid, field);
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
    {"SHUNT_SPARE_CORE", "auto", parse_spare_core, offsetof(Settings, spare_core),
     "on or off: whether the queue's launcher may keep a core busy; auto finds out"},
    {"SHUNT_PLAN", NULL, option_parse_path, offsetof(Settings, plan),
     "a plan file from `shunt tune`"},
    {"SHUNT_CONTROL", NULL, option_parse_path, offsetof(Settings, control),
     "a file that changes mode and rules in a running job"},
    {"SHUNT_CANARY", NULL, option_parse_share, offsetof(Settings, canary),
     "share of jobs that get the mode; the others observe"},
    {"SHUNT_JOB_ID", NULL, parse_job_id, offsetof(Settings, job_id),
     "the job's name for the canary and for reports; by default its scheduler's"},
    {"SHUNT_VERIFY", "0", option_parse_share, offsetof(Settings, verify),
     "share of substitutions checked against the vendor's result"},
    {"SHUNT_AB_WINDOW", "0", parse_window, offsetof(Settings, ab.window),
     "set by `shunt ab`: steps before the arm may change"},
    {"SHUNT_AB_GROWTH_STEP", "0", parse_step, offsetof(Settings, ab.growth_step),
     "set by `shunt ab`: the step from which windows are longer"},
    {"SHUNT_AB_A", "off", parse_arm, offsetof(Settings, ab_arms[0]), "set by `shunt ab`: arm A"},
    {"SHUNT_AB_B", "on", parse_arm, offsetof(Settings, ab_arms[1]), "set by `shunt ab`: arm B"},
    {"SHUNT_RUN_ID", NULL, parse_run_id, offsetof(Settings, run_id),
     "set by `shunt run` and `shunt ab`, to find their own job's records"},
    {"SHUNT_MIN_BYTES", NULL, option_parse_bytes, offsetof(Settings, min_bytes),
     "replaces the size under which calls are left alone; 0 makes rules fire in tests"},
    {"SHUNT_LOG", "warn", parse_log_level, offsetof(Settings, log_level),
     "error, warn, info or debug, to standard error"},
};

const int settings_option_count = COUNT_OF(settings_options);

bool settings_read(char *const *environment, Settings *read) {
    *read = (Settings){.min_bytes = -1, .canary = -1};
    bool valid = options_read(settings_options, settings_option_count, environment, read);
    if (read->plan[0]) /* A plan file's kernels were measured on the hardware that it names. */
        read->enabled |= RULE_BIT(RULE_MATMUL_TILE);
    if (!valid) {
        read->mode = MODE_OFF;
        read->control[0] = '\0'; /* The control file must not switch Shunt back on. */
        read->ab.window = 0;
    }
    return valid;
}
