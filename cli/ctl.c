#include "cli/command.h"
#include "cli/ctl/file.h"
#include "cli/ctl/state.h"
#include "cli/output.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A file this long that is mostly not understood was probably named by mistake. */
    SUSPICIOUS_BYTES = 4096
};

typedef struct {
    const char *path;
    const char *job; /* This is NULL if the command is about all jobs. */
    bool json;
} Target;

static void show(const Target *target, const ControlState *state) {
    if (!target->json) {
        char *text = control_state_format(state);
        for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest; putchar('\n'))
            output_text(stdout, line);
        free(text);
        return;
    }
    json_object *result = json_object_new_object();
    json_set_text(result, "file", target->path);
    control_state_describe(state, result);
    output_json(result);
    json_object_put(result);
}

/* Shows how jobs will read the text, or how the job with the id `job` will. If it has a fault, they
 * follow only its strictest mode. */
static bool show_text(const Target *target, const char *text, const char *job) {
    ControlState state = {0};
    TypedOverride *settings = &state.general;
    if (job)
        control_text_scan(text_of(text), job, settings);
    else
        control_state_read(text, &state);
    char complaint[OVERRIDE_MESSAGE_BYTES];
    TextBuffer buffer = TEXT_BUFFER(complaint);
    if (override_text_complain(settings, &buffer))
        command_error("in %s, %s", target->path, complaint);
    if (settings->faults) {
        command_error("until that is mended, the file can only switch things off. Give a mode to "
                      "write it afresh");
        settings->mode = settings->strictest_mode;
    }
    if (settings->settings)
        show(target, &state);
    control_state_free(&state);
    return settings->settings && !settings->faults;
}

/* A faulty file keeps its lines unless a mode for all jobs is given, since one of them may be a
 * misspelt "off". */
static char *add_to_faulty(const Target *target, const char *text, const char *fault,
                           const TypedOverride *request) {
    if (request->disable.says_none || request->enable.says_none || request->enable.known ||
        (request->gives_mode && request->mode != MODE_OFF)) {
        command_error("in %s, %s. Give a mode%s to write it afresh", target->path, fault,
                      target->job ? " for all jobs" : "");
        return NULL;
    }
    char *line = control_state_format_line(target->job ? target->job : "", request);
    char *longer = command_format("%s\n%s", text, line);
    free(line);
    return longer;
}

/* Returns the file's new text, or NULL after an error message. Other settings than the request's
 * stay as they are. */
static char *edit(const Target *target, const char *text, const TypedOverride *request) {
    ControlState state;
    control_state_read(text, &state);
    const TypedOverride *found = &state.general;
    char *edited = NULL;
    if (found->faults > found->settings && strlen(text) >= SUSPICIOUS_BYTES) {
        command_error("%s is not a control file: %s", target->path, found->fault);
    } else if (found->faults && (target->job || !request->gives_mode)) {
        edited = add_to_faulty(target, text, found->fault, request);
    } else {
        if (found->faults)
            command_error("dropping from %s what is not understood: %s", target->path,
                          found->fault);
        control_state_change(&state, target->job, request);
        edited = control_state_format(&state);
    }
    control_state_free(&state);
    return edited;
}

/* Jobs would not read a longer file. A job's line leaves room for the settings of all jobs. */
static bool fits(const Target *target, const char *old_text, const char *text) {
    size_t most = OVERRIDE_FILE_MAX_BYTES - (target->job ? OVERRIDE_PRINTED_BYTES : 0);
    if (strlen(text) <= most || strlen(text) <= strlen(old_text))
        return true;
    command_error("%s would be over %zu KiB; name several jobs with one pattern", target->path,
                  most >> 10);
    return false;
}

static int update(const Target *target, const TypedOverride *request) {
    bool only_prints = !strcmp(target->path, "-");
    ControlFile file = {0};
    if (!only_prints && !control_file_open(target->path, &file))
        return EXIT_FAILURE;
    char *text = edit(target, only_prints ? "" : file.text, request);
    bool done =
        text && (only_prints || (fits(target, file.text, text) && control_file_write(&file, text)));
    if (!only_prints)
        control_file_close(&file);
    if (done)
        show_text(target, text, NULL);
    free(text);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* A mistake elsewhere on the command line does not hold up "off". */
static int follow_request(const Target *target, const char *typed) {
    TypedOverride request;
    override_text_scan(text_of(typed), &request);
    char complaint[OVERRIDE_MESSAGE_BYTES];
    TextBuffer buffer = TEXT_BUFFER(complaint);
    if (!override_text_complain(&request, &buffer))
        return update(target, &request);
    bool is_off = request.strictest_mode == MODE_OFF &&
                  !update(target, &(TypedOverride){.gives_mode = true, .mode = MODE_OFF});
    return command_usage_error("%s%s", is_off ? "the mode is now off, but " : "", complaint);
}

static int inspect(const Target *target) {
    char error[OVERRIDE_MESSAGE_BYTES];
    TextBuffer buffer = TEXT_BUFFER(error);
    char *text = override_text_load(target->path, &buffer);
    if (!text)
        return command_error("cannot use %s: %s", target->path, error);
    bool is_sound = show_text(target, text, target->job);
    free(text);
    return is_sound ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Returns false unless the pattern can stand in a line of the file. */
static bool add_pattern(const char *typed, TextBuffer *patterns) {
    Text pattern = text_without_quotes(text_of(typed));
    size_t start = patterns->length;
    text_append(patterns, "%s%.*s", start ? "," : "", TEXT_ARGS(pattern));
    return pattern.length && strspn(pattern.start, ", ") < pattern.length &&
           !strpbrk(patterns->data + start, "\"'\r\n") && patterns->length + 1 < patterns->capacity;
}

static int ctl_main(int argc, char **argv) {
    static const struct option options[] = {{"mode", required_argument, NULL, 0},
                                            {"disable", required_argument, NULL, 1},
                                            {"enable", required_argument, NULL, 2},
                                            {"file", required_argument, NULL, 'f'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"job", required_argument, NULL, 'p'},
                                            {0}};
    const char *file = NULL;
    bool json = false;
    char job[JOB_PATTERNS_BYTES];
    TextBuffer patterns = TEXT_BUFFER(job);
    bool names_jobs = true;
    char request[OVERRIDE_PRINTED_BYTES];
    TextBuffer buffer = TEXT_BUFFER(request);
    for (int option; (option = command_next_option(argc, argv, options)) != -1;) {
        if (option == 'f')
            file = optarg;
        else if (option == 'j')
            json = true;
        else if (option == 'p')
            names_jobs &= add_pattern(optarg, &patterns);
        else if (!text_of(optarg).length)
            /* The scanner reports this as a fault. */
            text_append(&buffer, "--%s ''\n", options[option].name);
        else
            text_append(&buffer, "%s=%s\n", options[option].name, optarg);
    }
    for (int i = optind; i < argc; i++)
        text_append(&buffer, "%s\n", argv[i]);
    if (buffer.length + 1 == buffer.capacity)
        return command_usage_error("the settings must be under %d bytes", OVERRIDE_PRINTED_BYTES);
    if (!names_jobs)
        return command_usage_error(
            "--job takes an id or a pattern, with no quote or line break in it, "
            "and under %d bytes in all",
            JOB_PATTERNS_BYTES - 1);
    char *path = file ? command_typed_path("--file", file)
                      : command_typed_path("SHUNT_CONTROL", getenv("SHUNT_CONTROL"));
    if (!path)
        return command_usage_error("name the control file with --file, or set SHUNT_CONTROL");
    Target target = {path, patterns.length ? job : NULL, json};
    int status = buffer.length ? follow_request(&target, request) : inspect(&target);
    free(path);
    return status;
}

const Command command_ctl = {
    .name = "ctl",
    .summary = "change the mode and rules of running jobs",
    .help =
        "usage: shunt ctl [--file FILE] [--json] [--job ID] [MODE] [--disable RULES]\n"
        "                 [--enable RULES]\n\n"
        "Changes the control file and prints it; with no setting, only prints it. Each job whose\n"
        "SHUNT_CONTROL names the file follows at its next step, or within two seconds if it\n"
        "shows no steps. Settings that you do not give stay as they are, and rules are added to\n"
        "the file's lists. CUDA graphs that are already captured keep their kernels.\n\n"
        "  MODE, --mode MODE  off, observe, exact, on; or default, for each job's SHUNT_MODE\n"
        "  --disable RULES    more rules or families to leave out; none empties the list first\n"
        "  --enable RULES     more rules to switch on for unmeasured hardware; none likewise\n"
        "  --job ID           only for this job, or those that match a pattern such as 'llama-*';\n"
        "                     default makes them follow the rest of the file again\n"
        "  --file FILE        the control file (default: SHUNT_CONTROL); - only prints\n"
        "  --json             print the state as JSON\n",
    .main = ctl_main,
};
