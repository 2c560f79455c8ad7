#include "cli/command.h"
#include "cli/job.h"
#include "cli/output.h"
#include "cli/report/render.h"
#include "cli/report/summary.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    TOP_AS_TEXT = 20,
    TOP_AS_FILE = 1000,
    MAX_TOP = 1000000
};

static int write_page(const char *path, json_object *summary) {
    FILE *out = strcmp(path, "-") ? fopen(path, "we") : stdout;
    if (!out)
        return command_error("cannot write %s: %s", path, strerror(errno));
    render_html(out, summary);
    if (out != stdout && (ferror(out) | fclose(out)))
        return command_error("cannot write %s: %s", path, strerror(errno));
    return EXIT_SUCCESS;
}

static int explain_emptiness(json_object *summary) {
    json_object *unreadable = json_object_object_get(summary, "unreadable");
    JSON_FOR_EACH (file, unreadable) {
        command_error("cannot read %s: %s", json_get_text(file, "file"),
                      json_get_text(file, "error"));
    }
    return command_error("no records found. A process leaves one when it uses an accelerator with "
                         "libshunt.so preloaded and SHUNT_DIR set");
}

static int show(json_object *summary, bool json, const char *page) {
    if (!json_get_count(json_object_object_get(summary, "totals"), "processes"))
        return explain_emptiness(summary);
    if (json)
        output_json(summary);
    if (page)
        return write_page(page, summary);
    if (!json)
        render_text(stdout, summary);
    return EXIT_SUCCESS;
}

static int report_main(int argc, char **argv) {
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"html", required_argument, NULL, 'p'},
                                            {"top", required_argument, NULL, 't'},
                                            {0}};
    bool json = false;
    const char *page = NULL;
    long top = 0;
    for (int option; (option = command_next_option(argc, argv, options)) != -1;) {
        if (option == 'j')
            json = true;
        else if (option == 'p')
            page = optarg;
        else
            top = command_number("--top", optarg, 1, MAX_TOP);
    }
    char *folder = optind == argc ? job_dir_in_environment() : NULL;
    if (optind == argc && !folder)
        return command_usage_error(page ? "--html takes the page's file name; then name a folder"
                                        : "name a folder of records, or set SHUNT_DIR");
    if (!top)
        top = json || page ? TOP_AS_FILE : TOP_AS_TEXT;

    json_object *summary = optind < argc ? summary_build(argv + optind, argc - optind, "", top)
                                         : summary_build(&folder, 1, "", top);
    char *page_path = command_typed_path("--html", page);
    int status = show(summary, json, page_path);
    free(page_path);
    free(folder);
    json_object_put(summary);
    return status;
}

const Command command_report = {
    .name = "report",
    .summary = "show what Shunt did in jobs, or could do",
    .help =
        "usage: shunt report [--json] [--html FILE] [--top N] [DIR...]\n\n"
        "Merges the records in and under each DIR (default: SHUNT_DIR). Shows where each job's\n"
        "time goes, its predicted speed-up and what to change in it, then each rule and op\n"
        "by estimated time saved, why other calls were left alone, ranks whose plans differ,\n"
        "failed shadow checks and the canary's arms, and names each file it cannot read.\n\n"
        "  --json       print the report as JSON\n"
        "  --html FILE  write it as one page with charts; - is standard output\n"
        "  --top N      rows in each list (default: 20 as text, else 1000)\n",
    .main = report_main,
};
