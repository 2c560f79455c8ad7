#include "cli/output.h"

#include "cli/command.h"
#include "shim/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void output_json(json_object *document) {
    int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    puts(json_object_to_json_string_ext(document, style));
}

void output_text(FILE *out, const char *text) {
    char *printable = command_format("%s", text);
    text_make_printable(printable);
    fputs(printable, out);
    free(printable);
}

void output_html(FILE *out, const char *text) {
    char *printable = command_format("%s", text);
    text_make_printable(printable);
    for (const char *next = printable; *next; next++) {
        if (strchr("&<>\"'", *next))
            fprintf(out, "&#%d;", *next);
        else
            fputc(*next, out);
    }
    free(printable);
}

Figure output_count(int64_t count) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    Figure figure = {{0}};
    char *next = figure.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return figure;
}

typedef struct {
    const char *name;
    double size;
} Unit;

/* The units come largest first, and the list ends with one that has no name. */
static Figure in_units(double amount, const Unit *unit) {
    while (unit[1].name && amount < unit->size)
        unit++;
    double value = amount / unit->size;
    Figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", value < 10 ? 2 : 1, value, unit->name);
    return figure;
}

Figure output_duration(double nanoseconds) {
    static const Unit units[] = {{"h", 3600e9}, {"min", 60e9}, {"s", 1e9},
                                 {"ms", 1e6},   {"us", 1e3},   {0}};
    return in_units(nanoseconds, units);
}

Figure output_bytes(double bytes) {
    static const Unit units[] = {{"PB", 1e15}, {"TB", 1e12}, {"GB", 1e9},
                                 {"MB", 1e6},  {"kB", 1e3},  {0}};
    return in_units(bytes, units);
}
