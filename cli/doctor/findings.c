#include "cli/doctor/findings.h"

#include "cli/output.h"

#include <stdarg.h>
#include <string.h>

static const char *const level_names[] = {"ok", "note", "problem"};

json_object *findings_add(json_object *findings, FindingLevel level, const char *subject,
                          const char *advice, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_object *finding = json_append(findings, json_object_new_object());
    json_set_text(finding, "level", level_names[level]);
    json_set_text(finding, "subject", subject);
    json_set_text(finding, "finding", text);
    json_set_text(finding, "advice", advice);
    return finding;
}

int findings_count_problems(const json_object *findings) {
    int problems = 0;
    JSON_FOR_EACH (finding, findings) {
        problems += !strcmp(json_get_text(finding, "level"), level_names[FINDING_PROBLEM]);
    }
    return problems;
}

static void print_line(const char *label, const char *text) {
    printf("  %-9s", label);
    output_text(stdout, text);
    putchar('\n');
}

void findings_print(const json_object *findings) {
    const char *previous = "";
    JSON_FOR_EACH (finding, findings) {
        const char *subject = json_get_text(finding, "subject");
        if (strcmp(subject, previous) != 0) {
            output_text(stdout, subject);
            putchar('\n');
        }
        previous = subject;
        print_line(json_get_text(finding, "level"), json_get_text(finding, "finding"));
        if (*json_get_text(finding, "advice"))
            print_line("", json_get_text(finding, "advice"));
    }
    int problems = findings_count_problems(findings);
    printf("\n%d problem%s\n", problems, problems == 1 ? "" : "s");
}
