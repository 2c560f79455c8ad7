#include "cli/command.h"
#include "cli/output.h"
#include "dispatch/change.h"
#include "rules/rules.h"
#include "shim/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void show(const char *path, const Change *change, bool json) {
    char text[CHANGE_MAX_BYTES];
    TextBuffer buffer = TEXT_BUFFER(text);
    if (!json) {
        change_print(change, "\n", &buffer);
        puts(text);
        return;
    }
    json_object *state = json_object_new_object();
    json_set_text(state, "file", path);
    json_set_text(state, "mode", change_mode_name(change));
    json_object *disabled = json_set(state, "disable", json_object_new_array());
    json_object *enabled = json_set(state, "enable", json_object_new_array());
    for (RuleId rule = 0; rule < RULE_COUNT; rule++) {
        if (change->disabled & RULE_BIT(rule))
            json_append(disabled, json_object_new_string(rules[rule].name));
        if (change->enabled & RULE_BIT(rule))
            json_append(enabled, json_object_new_string(rules[rule].name));
    }
    output_json(state);
    json_object_put(state);
}

static int write_change(const char *path, const Change *change) {
    char text[CHANGE_MAX_BYTES];
    TextBuffer buffer = TEXT_BUFFER(text);
    change_print(change, "\n", &buffer);
    text_append(&buffer, "\n");
    umask(S_IWGRP | S_IWOTH);            /* other users' jobs must be able to read it */
    char *target = realpath(path, NULL); /* jobs may name the file that a link points to */
    int error = files_replace(target ? target : path, text, buffer.length) ? 0 : errno;
    free(target);
    return error ? command_error("cannot write %s: %s", path, strerror(error)) : EXIT_SUCCESS;
}

static bool may_replace(const char *path) {
    struct stat status;
    return stat(path, &status) || (S_ISREG(status.st_mode) && status.st_size < CHANGE_MAX_BYTES);
}

/* What the request does not name stays as it is, so that disabling a rule never undoes "off". */
static int update(const char *path, const char *request, bool json) {
    char error[1024];
    TextBuffer buffer = TEXT_BUFFER(error);
    Change change = {.mode = -1};
    if (!change_parse(text_of(request), &buffer, &change))
        return command_usage_error("%s", error);
    bool names_mode = change.mode >= 0;
    bool to_stdout = !strcmp(path, "-");

    change = CHANGE_NONE;
    if (!to_stdout && access(path, F_OK) == 0 && !change_read(path, &buffer, &change)) {
        if (!may_replace(path))
            return command_error("%s is not a control file: %s", path, error);
        if (!names_mode)
            return command_error("cannot use %s: %s. Give a mode to replace it", path, error);
        command_error("replacing %s, which could not be used: %s", path, error);
    }
    change_parse(text_of(request), &buffer, &change);
    int status = to_stdout ? EXIT_SUCCESS : write_change(path, &change);
    if (status == EXIT_SUCCESS)
        show(path, &change, json);
    return status;
}

static int inspect(const char *path, bool json) {
    char error[1024];
    TextBuffer buffer = TEXT_BUFFER(error);
    Change change;
    if (!change_read(path, &buffer, &change))
        return command_error("cannot use %s: %s", path, error);
    show(path, &change, json);
    return EXIT_SUCCESS;
}

static int ctl_main(int argc, char **argv) {
    static const struct option options[] = {
        {"mode", required_argument, NULL, 0},   {"disable", required_argument, NULL, 1},
        {"enable", required_argument, NULL, 2}, {"file", required_argument, NULL, 'f'},
        {"json", no_argument, NULL, 'j'},       {0}};
    const char *path = getenv("SHUNT_CONTROL");
    bool json = false;
    char request[CHANGE_MAX_BYTES];
    TextBuffer buffer = TEXT_BUFFER(request);
    for (int option; (option = command_next_option(argc, argv, options)) != -1;) {
        if (option == 'f')
            path = optarg;
        else if (option == 'j')
            json = true;
        else
            text_append(&buffer, "%s=%s\n", options[option].name, optarg);
    }
    for (int i = optind; i < argc; i++)
        text_append(&buffer, "%s\n", argv[i]);
    if (buffer.length + 1 == buffer.capacity)
        return command_usage_error("the settings must be under %d bytes", CHANGE_MAX_BYTES);
    if (!path || !*path)
        return command_usage_error("name the control file with --file, or set SHUNT_CONTROL");
    return buffer.length ? update(path, request, json) : inspect(path, json);
}

const Command command_ctl = {
    .name = "ctl",
    .summary = "change the mode and rules of running jobs",
    .help =
        "usage: shunt ctl [--file FILE] [--json] [MODE] [--disable RULES] [--enable RULES]\n\n"
        "Changes the control file and prints it; with no setting, only prints it. Each job whose\n"
        "SHUNT_CONTROL names the file follows at its next step, or within two seconds if it\n"
        "shows no steps. Settings that you do not give stay as they are; a list that you give\n"
        "replaces the file's. CUDA graphs that are already captured keep their kernels.\n\n"
        "  MODE, --mode MODE  off, observe, exact, on; or default, for each job's SHUNT_MODE\n"
        "  --disable RULES    rules or families to leave out, besides the job's own; or none\n"
        "  --enable RULES     rules to switch on for unmeasured hardware; or none\n"
        "  --file FILE        the control file (default: SHUNT_CONTROL); - only prints\n"
        "  --json             print the state as JSON\n",
    .main = ctl_main,
};
