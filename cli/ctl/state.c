#include "cli/ctl/state.h"

#include "cli/command.h"
#include "rules/rules.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* There is room for one more line, which a request may add. */
void control_state_read(const char *text, ControlState *state) {
    *state = (ControlState){0};
    control_text_scan(text_of(text), NULL, &state->general);
    JobLine job_line;
    size_t most = 1;
    Text rest = text_of(text);
    for (Text line; text_next(&rest, "\r\n", &line);)
        most += control_text_read_job_line(line, &job_line);
    state->jobs = command_alloc(most * sizeof *state->jobs);
    rest = text_of(text);
    for (Text line; text_next(&rest, "\r\n", &line);)
        if (!control_text_read_job_line(line, &job_line))
            state->overruled =
                control_text_line_gives_mode(line) ? state->job_count : state->overruled;
        else if (job_line.patterns[0] && job_line.settings.settings)
            state->jobs[state->job_count++] = job_line;
}

void control_state_free(ControlState *state) {
    free(state->jobs);
}

static void add_rules(const TypedRules *request, TypedRules *list) {
    if (request->says_none)
        *list = (TypedRules){0};
    list->known |= request->known;
}

static void change(TypedOverride *settings, const TypedOverride *request) {
    if (request->gives_mode)
        settings->mode = request->mode;
    add_rules(&request->disable, &settings->disable);
    add_rules(&request->enable, &settings->enable);
    if (request->enable.known & settings->disable.known)
        command_error("a disabled rule stays off even if it is enabled: see --disable none");
}

static bool has_rules(const TypedRules *list) {
    return list->known || list->unknown[0];
}

static int find_line(ControlState *state, const char *patterns) {
    for (int place = state->job_count - 1; place >= 0; place--)
        if (!strcasecmp(state->jobs[place].patterns, patterns))
            return place;
    JobLine *line = &state->jobs[state->job_count];
    *line = (JobLine){.settings.mode = MODE_UNCHANGED};
    snprintf(line->patterns, sizeof line->patterns, "%s", patterns);
    return state->job_count++;
}

static void remove_line(ControlState *state, int place) {
    state->overruled -= place < state->overruled;
    memmove(&state->jobs[place], &state->jobs[place + 1],
            (size_t)(--state->job_count - place) * sizeof *state->jobs);
}

/* The last mode wins, so a line that gets a mode moves to the end. So does `off` for all jobs,
 * which is the kill switch. Any other mode for all jobs leaves each job's own line in force. */
void control_state_change(ControlState *state, const char *patterns, const TypedOverride *request) {
    if (!patterns) {
        change(&state->general, request);
        if (request->gives_mode)
            state->overruled = request->mode == MODE_OFF ? state->job_count : 0;
        return;
    }
    int place = find_line(state, patterns);
    TypedOverride *settings = &state->jobs[place].settings;
    change(settings, request);
    JobLine line = state->jobs[place];
    bool is_empty = settings->mode == MODE_UNCHANGED && !has_rules(&settings->disable) &&
                    !has_rules(&settings->enable);
    if (is_empty || request->gives_mode)
        remove_line(state, place);
    if (!is_empty && request->gives_mode)
        state->jobs[state->job_count++] = line;
}

/* "all" and unknown names are kept as they are, because jobs of another version may have more
 * rules. */
static void print_rules(const char *key, const TypedRules *list, const char *end, TextBuffer *out) {
    if (!has_rules(list))
        return;
    text_append(out, "%s=", key);
    if (list->known == RULE_BIT(RULE_COUNT) - 1)
        text_append(out, "all");
    else
        rules_print_set(list->known, out);
    text_append(out, "%s%s%s", list->known && list->unknown[0] ? "," : "", list->unknown, end);
}

static void print_settings(const TypedOverride *settings, TextBuffer *line) {
    if (settings->mode != MODE_UNCHANGED)
        text_append(line, "mode=%s ", mode_names[settings->mode]);
    print_rules("disable", &settings->disable, " ", line);
    print_rules("enable", &settings->enable, " ", line);
}

char *control_state_format_line(const char *patterns, const TypedOverride *settings) {
    char text[OVERRIDE_PRINTED_BYTES];
    TextBuffer line = TEXT_BUFFER(text);
    if (*patterns)
        text_append(&line, strpbrk(patterns, " \t;#=:") ? "job=\"%s\" " : "job=%s ", patterns);
    print_settings(settings, &line);
    return command_format("%.*s\n", TEXT_ARGS(text_of(text)));
}

static void print_general(const TypedOverride *general, FILE *out) {
    char text[OVERRIDE_PRINTED_BYTES];
    TextBuffer buffer = TEXT_BUFFER(text);
    text_append(&buffer, "mode=%s\n", override_mode_name(general->mode));
    print_rules("disable", &general->disable, "\n", &buffer);
    print_rules("enable", &general->enable, "\n", &buffer);
    fputs(text, out);
}

static void print_jobs(const ControlState *state, int first, int end, FILE *out) {
    for (int place = first; place < end; place++) {
        char *line =
            control_state_format_line(state->jobs[place].patterns, &state->jobs[place].settings);
        fputs(line, out);
        free(line);
    }
}

char *control_state_format(const ControlState *state) {
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (out) {
        print_jobs(state, 0, state->overruled, out);
        print_general(&state->general, out);
        print_jobs(state, state->overruled, state->job_count, out);
    }
    if (!out || fclose(out))
        exit(command_error("out of memory"));
    return text;
}

static json_object *list_rules(const TypedRules *list) {
    json_object *names = json_object_new_array();
    for (RuleId rule = 0; rule < RULE_COUNT; rule++)
        if (list->known & RULE_BIT(rule))
            json_append(names, json_object_new_string(rules[rule].name));
    Text rest = text_of(list->unknown);
    for (Text name; text_next(&rest, ",", &name);)
        json_append(names, json_object_new_string_len(name.start, (int)name.length));
    return names;
}

static void describe(const TypedOverride *settings, json_object *result) {
    json_set_text(result, "mode", override_mode_name(settings->mode));
    json_set(result, "disable", list_rules(&settings->disable));
    json_set(result, "enable", list_rules(&settings->enable));
}

void control_state_describe(const ControlState *state, json_object *result) {
    describe(&state->general, result);
    json_object *jobs = state->job_count ? json_set(result, "jobs", json_object_new_array()) : NULL;
    for (int place = 0; place < state->job_count; place++) {
        json_object *row = json_append(jobs, json_object_new_object());
        json_set_text(row, "job", state->jobs[place].patterns);
        describe(&state->jobs[place].settings, row);
        json_set_bool(row, "overruled", place < state->overruled);
    }
}
