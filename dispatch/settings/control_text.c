#include "dispatch/settings/control_text.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* Takes the longest start of the text that is made of these letters, or of none of them. */
static Text take(Text *text, const char *letters, bool among) {
    Text taken = {text->start, 0};
    while (taken.length < text->length &&
           (strchr(letters, text->start[taken.length]) != NULL) == among)
        taken.length++;
    *text = (Text){text->start + taken.length, text->length - taken.length};
    return taken;
}

/* Returns what follows "job=", "--job" and the like. */
static bool take_key(Text *line) {
    *line = text_without_mark(*line);
    take(line, " \t-{\"'", true);
    Text key = take(line, " \t=:\"'", false);
    if (!text_equals(key, "job") && !text_equals(key, "jobs") && !text_equals(key, "SHUNT_JOB_ID"))
        return false;
    if (line->length > 1 && strchr("\"'", line->start[0]) && strchr("=:", line->start[1]))
        *line = (Text){line->start + 1, line->length - 1};
    take(line, " \t=:", true);
    return true;
}

/* A pattern may be quoted, and a space may follow a comma. */
static void take_patterns(Text *line, TextBuffer *patterns) {
    for (bool goes_on = true; goes_on;) {
        Text quote = take(line, "\"'", true);
        Text piece = take(line, quote.length ? "\"'" : " \t;#", false);
        take(line, "\"'", true);
        text_append(patterns, "%.*s", TEXT_ARGS(piece));
        take(line, " \t", true);
        goes_on = line->length && piece.length && piece.start[piece.length - 1] == ',';
        /* In "job=a, mode=on" the comma only parts two settings. */
        Text rest = *line;
        if (goes_on && take(&rest, " \t=:", false).length && rest.length &&
            strchr("=:", *rest.start))
            goes_on = false;
    }
    if (patterns->length && patterns->data[patterns->length - 1] == ',')
        patterns->data[--patterns->length] = '\0';
}

bool control_text_read_job_line(Text line, JobLine *job_line) {
    Text whole = line;
    if (!take_key(&line))
        return false;
    TextBuffer patterns = TEXT_BUFFER(job_line->patterns);
    take_patterns(&line, &patterns);
    TypedOverride *settings = &job_line->settings;
    override_text_scan(line, settings);
    if (settings->faults ||
        (settings->settings && patterns.length && patterns.length + 1 < patterns.capacity))
        return true;
    settings->faults = 1;
    snprintf(
        settings->fault, sizeof settings->fault,
        "\"%.*s\" is not valid. Valid: job=PATTERN, of under %d bytes, with its settings on the "
        "same line",
        (int)MIN(whole.length, OVERRIDE_LONGEST_QUOTE), whole.start, JOB_PATTERNS_BYTES - 1);
    return true;
}

bool control_text_line_gives_mode(Text line) {
    TypedOverride typed;
    override_text_scan(line, &typed);
    return typed.gives_mode;
}

/* An id can hold the characters of a pattern, as an array job's "4711[3]" does. */
static bool names_job(const char *patterns, const char *job) {
    Text rest = text_of(patterns);
    for (Text piece; text_next(&rest, ",", &piece);) {
        char pattern[JOB_PATTERNS_BYTES];
        snprintf(pattern, sizeof pattern, "%.*s", TEXT_ARGS(piece));
        if (text_equals(piece, job) || !fnmatch(pattern, job, FNM_CASEFOLD))
            return true;
    }
    return false;
}

static void add_rules(const TypedRules *line, TypedRules *list) {
    list->known |= line->known;
    if (!list->unknown[0])
        memcpy(list->unknown, line->unknown, sizeof list->unknown);
}

static void add_settings(const TypedOverride *line, TypedOverride *typed) {
    add_rules(&line->disable, &typed->disable);
    add_rules(&line->enable, &typed->enable);
    if (line->strictest_mode != MODE_UNCHANGED &&
        (typed->strictest_mode == MODE_UNCHANGED || line->strictest_mode > typed->strictest_mode))
        typed->strictest_mode = line->strictest_mode;
}

static bool is_job_line(Text line) {
    return take_key(&line);
}

void control_text_scan(Text text, const char *job, TypedOverride *typed) {
    override_text_scan_except(text, is_job_line, typed);
    int own_mode = MODE_UNCHANGED;
    for (Text line; text_next(&text, "\r\n", &line);) {
        JobLine job_line;
        const TypedOverride *settings = &job_line.settings;
        if (!control_text_read_job_line(line, &job_line)) {
            if (own_mode != MODE_UNCHANGED && control_text_line_gives_mode(line))
                own_mode = MODE_UNCHANGED;
            continue;
        }
        if (settings->faults && !typed->faults)
            memcpy(typed->fault, settings->fault, sizeof typed->fault);
        typed->faults += settings->faults;
        typed->settings += settings->settings;
        if (!job || !names_job(job_line.patterns, job))
            continue;
        add_settings(settings, typed);
        if (settings->gives_mode)
            own_mode = settings->mode;
    }
    if (own_mode != MODE_UNCHANGED)
        typed->mode = own_mode;
}
