#include "dispatch/record/record.h"

#include "dispatch/notes.h"
#include "dispatch/policy.h"
#include "dispatch/profile/profile.h"
#include "dispatch/record/counts.h"
#include "dispatch/record/format.h"
#include "dispatch/record/metrics.h"
#include "dispatch/rollout/ab.h"
#include "dispatch/rollout/graphs.h"
#include "dispatch/rollout/policy_layers.h"
#include "dispatch/rollout/steps.h"
#include "dispatch/rollout/tryouts.h"
#include "dispatch/settings/identity.h"
#include "dispatch/settings/settings.h"
#include "rules/rules.h"
#include "shim/files.h"
#include "shim/log.h"
#include "shim/version.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Containers on one host can share its name and a process id, and ranks start in the same second.
 * The microsecond tells them apart. */
static void name_process(TextBuffer *name) {
    text_append(name, "%s-%d-%ld%06ld", identity.host, identity.pid, identity.started.tv_sec,
                identity.started.tv_nsec / 1000);
    for (char *slash = strchr(name->data, '/'); slash; slash = strchr(slash, '/'))
        *slash = '_';
}

static void add_identity(json_object *record, const char *process) {
    json_set_text(record, "format", RECORD_FORMAT);
    json_set_int(record, "version", RECORD_VERSION);
    json_set_text(record, "shunt", SHUNT_VERSION);
    json_set_text(record, "job", identity.job);
    json_set_text(record, "job_source", identity.job_source);
    json_set_text(record, "arm", canary_arm_names[policy_layers_canary()]);
    json_set_int(record, "rank", identity.rank);
    json_set_text(record, "process", process);
    json_set_text(record, "program", program_invocation_short_name);
    json_set_int(record, "started", identity.started.tv_sec);
    json_set_int(record, "updated", time(NULL));
}

static void add_rule_set(json_object *record, const char *key, RuleSet set) {
    char names[512];
    TextBuffer buffer = TEXT_BUFFER(names);
    rules_print_set(set, &buffer);
    json_set_text(record, key, names);
}

static void add_state(json_object *record) {
    Policy policy = policy_in_force();
    json_set_text(record, "mode", mode_names[policy.mode]);
    add_rule_set(record, "disabled", policy.disabled);
    add_rule_set(record, "enabled", policy.enabled);
    steps_add_to_record(record);
    ab_add_to_record(record);
    tryouts_add_to_record(record);
    profile_add_to_record(record);
}

static void add_notes(json_object *record) {
    Notes noted;
    notes_read(&noted);
    json_set_text(record, "device", noted.device);
    json_set_text(record, "framework", noted.framework);
    json_set_text(record, "unqueued", noted.unqueued);
    json_set_bool(record, "reproducible", !noted.irreproducible);
    json_object *notes = json_set(record, "notes", json_object_new_array());
    for (int i = 0; i < noted.note_count; i++)
        json_set_text(json_append(notes, json_object_new_object()), "note", noted.notes[i]);
}

static int write_file(const char *process, const char *suffix, const char *content, size_t length) {
    char path[2 * PATH_MAX];
    TextBuffer buffer = TEXT_BUFFER(path);
    text_append(&buffer, "%s/" RECORD_PREFIX "%s%s%s%s", settings.directory, settings.run_id,
                settings.run_id[0] ? "-" : "", process, suffix);
    bool written = files_replace(path, content, length) ||
                   (errno == ENOENT && files_make_directories(settings.directory) &&
                    files_replace(path, content, length));
    return written ? 0 : errno;
}

static int write_json(const char *process, json_object *record) {
    size_t length;
    errno = 0; /* Only errno shows that json-c left out a piece for lack of memory. */
    const char *text = json_object_to_json_string_length(
        record, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, &length);
    return record && text && errno != ENOMEM ? write_file(process, RECORD_SUFFIX, text, length)
                                             : ENOMEM;
}

static int write_metrics(const char *process, json_object *record) {
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return ENOMEM;
    metrics_print(out, record);
    int error = ferror(out) | fclose(out) ? ENOMEM : write_file(process, ".prom", text, length);
    free(text);
    return error;
}

void record_write(bool finished) {
    char process[128];
    TextBuffer name = TEXT_BUFFER(process);
    name_process(&name);

    json_object *record = json_object_new_object();
    add_identity(record, process);
    json_set_bool(record, "finished", finished);
    add_state(record);
    graphs_add_to_record(record);
    add_notes(record);
    record_add_counts(record);
    int error = write_json(process, record);
    if (!error)
        error = write_metrics(process, record);
    json_object_put(record);
    if (error)
        log_warn_once("cannot write a record in SHUNT_DIR=%s (%s); the job is not affected",
                      settings.directory, strerror(error));
}
