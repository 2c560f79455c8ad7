#include "cli/report/render.h"
#include "cli/report/sections.h"

enum {
    MOST_INDENT = 40
};

typedef struct {
    const Column *columns[SECTION_MAX_COLUMNS];
    int widths[SECTION_MAX_COLUMNS];
    int count;
    int last; /* This is the last column that is on the row's own line. */
} Table;

static int text_width(const char *text) {
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80; /* Bytes that continue a UTF-8 character take no room. */
    return width;
}

static Table measure(const Section *section, json_object *rows) {
    Table table = {0};
    table.count = section_columns(section, rows, table.columns);
    for (int i = 0; i < table.count; i++) {
        if (!table.columns[i]->below)
            table.last = i;
        table.widths[i] = text_width(table.columns[i]->heading);
        JSON_FOR_EACH (row, rows) {
            Figure figure;
            int width = text_width(section_cell(row, table.columns[i], &figure));
            if (width > table.widths[i])
                table.widths[i] = width;
        }
    }
    return table;
}

/* With no row, prints the headings. */
static void print_line(FILE *out, const Table *table, const json_object *row) {
    for (int i = 0; i < table->count && i <= table->last; i++) {
        const Column *column = table->columns[i];
        Figure figure;
        const char *cell = row ? section_cell(row, column, &figure) : column->heading;
        if (!*cell)
            cell = "-";
        int padding = table->widths[i] - text_width(cell);
        bool numeric = section_is_numeric(column);
        fprintf(out, "  %*s", numeric ? padding : 0, "");
        output_text(out, cell);
        fprintf(out, "%*s", numeric || i == table->last ? 0 : padding, "");
    }
    fputc('\n', out);
}

static void print_lines_below(FILE *out, const Table *table, const json_object *row) {
    int indent = 4;
    for (int i = 0; i < table->last; i++)
        indent += indent < MOST_INDENT ? table->widths[i] + 2 : 0;
    for (int i = table->last + 1; i < table->count; i++) {
        Figure figure;
        const char *cell = section_cell(row, table->columns[i], &figure);
        if (!*cell)
            continue;
        fprintf(out, "%*s%s: ", indent, "", table->columns[i]->heading);
        output_text(out, cell);
        fputc('\n', out);
    }
}

static void print_section(FILE *out, const Section *section, json_object *summary) {
    json_object *rows = json_object_object_get(summary, section->key);
    if (!json_length(rows))
        return;
    Table table = measure(section, rows);
    fprintf(out, "\n%s%s\n", section->level == SECTION_ALARMING ? "! " : "", section->title);
    if (table.last > 0)
        print_line(out, &table, NULL);
    JSON_FOR_EACH (row, rows) {
        print_line(out, &table, row);
        print_lines_below(out, &table, row);
    }
    int64_t omitted = json_get_count(json_object_object_get(summary, "omitted"), section->key);
    if (omitted)
        fprintf(out, "  and %s more: see `shunt report --top`\n", output_count(omitted).text);
}

static void print_totals(FILE *out, const json_object *totals) {
    int64_t processes = json_get_count(totals, "processes");
    int64_t jobs = json_get_count(totals, "jobs");
    fprintf(out,
            "shunt: %s process%s of %s job%s: %s calls substituted, %s observed, %s forwarded\n",
            output_count(processes).text, processes == 1 ? "" : "es", output_count(jobs).text,
            jobs == 1 ? "" : "s", output_count(json_get_count(totals, "substituted")).text,
            output_count(json_get_count(totals, "observed")).text,
            output_count(json_get_count(totals, "forwarded")).text);
}

static void print_report(FILE *out, json_object *summary, bool brief) {
    json_object *totals = json_object_object_get(summary, "totals");
    print_totals(out, totals);
    for (const Section *section = sections; section->key; section++)
        if (!brief || section->level != SECTION_DETAIL)
            print_section(out, section, summary);
    if (!brief && json_get_count(totals, "unlisted"))
        fprintf(out, "\n%s calls of rare ops and kernels are in the totals only.\n",
                output_count(json_get_count(totals, "unlisted")).text);
    if (json_get_count(totals, "saved_ns") || json_get_count(totals, "possible_ns"))
        fprintf(out, "\n%s\n", sections_estimate_note);
}

void render_text(FILE *out, json_object *summary) {
    print_report(out, summary, false);
}

void render_brief(FILE *out, json_object *summary) {
    print_report(out, summary, true);
}
