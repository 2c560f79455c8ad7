/* One page with no script and no outside resource. Text from records goes through output_html. */
#include "cli/report/render.h"
#include "cli/report/sections.h"
#include "cli/report/step_chart.h"

#include <math.h>

static const char page_head[] =
    "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
    "<meta name=viewport content='width=device-width,initial-scale=1'>\n"
    "<meta http-equiv=Content-Security-Policy "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<title>Shunt report</title>\n<style>\n"
    ":root{color-scheme:light dark;--line:#8884;--first:#1f77b4;--second:#e8a33d;--alarm:#d1342f}\n"
    "body{font:15px/1.45 system-ui,sans-serif;max-width:78rem;margin:2rem auto;padding:0 1rem}\n"
    "h2{font-size:1.1rem;margin:2rem 0 .5rem}p,dt,small{opacity:.75}\n"
    ".alarming{border-left:4px solid var(--alarm);padding-left:1rem}\n"
    "dl{display:flex;flex-wrap:wrap;gap:.75rem}dd{margin:0;font-size:1.5rem}\n"
    "dl div{border:1px solid var(--line);border-radius:6px;padding:.5rem 1rem}\n"
    ".scroll{overflow-x:auto}table{border-collapse:collapse;width:100%}\n"
    "th,td{border-bottom:1px solid var(--line);padding:.3rem .6rem;text-align:left;"
    "vertical-align:top}\n"
    ".number{text-align:right;font-variant-numeric:tabular-nums}td.number{white-space:nowrap}\n"
    "code{font-size:.85em;overflow-wrap:anywhere}small{display:block}\n"
    ".chart{display:grid;grid-template-columns:minmax(6rem,2fr) 3fr auto;gap:.3rem .75rem}\n"
    ".chart span{overflow-wrap:anywhere}h3{font-size:1rem;margin:1.2rem 0 "
    ".3rem;overflow-wrap:anywhere}\n"
    ".step{grid-template-columns:auto 1fr auto}.legend{margin:.3rem 0}.legend "
    "span{display:inline-block}\n"
    ".p0{fill:#0072b2}.p1{fill:#e69f00}.p2{fill:#009e73}.p3{fill:#cc79a7}.p4{fill:#56b4e9}\n"
    ".p5{fill:#8c6d31}.idle{fill:#8885}.gone{fill:#d55e0066}\n"
    ".chart svg{width:100%;height:1.3rem}.key{width:.8rem;height:.8rem;margin:0 .3rem 0 .8rem}\n"
    ".first{fill:var(--first)}.second{fill:var(--second)}\n"
    "</style>\n<h1>Shunt report</h1>\n";

enum {
    CHART_BARS = 12
};

/* A chart shows two durations for each row of a list, stacked in one bar or as two bars. */
typedef struct {
    const char *list, *title, *label;
    const char *keys[2], *names[2];
    bool stacked;
} Chart;

/* clang-format off */
#define GAINS {"saved_ns", "possible_ns"}, {"saved", "could be saved"}, true
static const Chart charts[] = {
    {"comparisons", "Measured step time by arm", "example_job",
     {"canary_step_ns", "control_step_ns"}, {"canary", "control"}, false},
    {"rules", "Estimated time by rule", "rule", GAINS},
    {"jobs", "Estimated time by job", "job", GAINS},
    {"chosen", "Estimated time by op", "op", GAINS},
};
/* clang-format on */

static void print_totals(FILE *out, const json_object *totals) {
    static const Column tiles[] = {
        {"jobs", "jobs", CELL_COUNT, false},
        {"processes", "processes", CELL_COUNT, false},
        {"substituted", "calls substituted", CELL_COUNT, false},
        {"observed", "calls observed", CELL_COUNT, false},
        {"forwarded", "calls forwarded", CELL_COUNT, false},
        {"saved_ns", "saved (estimate)", CELL_TIME, false},
        {"possible_ns", "could be saved (estimate)", CELL_TIME, false},
        {"mismatches", "mismatches", CELL_COUNT, false},
    };
    fputs("<dl>\n", out);
    for (size_t i = 0; i < sizeof tiles / sizeof *tiles; i++) {
        Figure figure;
        const char *value = section_cell(totals, &tiles[i], &figure);
        if (*value)
            fprintf(out, "<div><dt>%s<dd>%s</div>\n", tiles[i].heading, value);
    }
    fprintf(out, "</dl>\n<p>%s</p>\n", sections_estimate_note);
}

static double bar_length(const Chart *chart, const json_object *row) {
    double first = (double)json_get_count(row, chart->keys[0]);
    double second = (double)json_get_count(row, chart->keys[1]);
    return chart->stacked ? first + second : fmax(first, second);
}

static void print_bar(FILE *out, const Chart *chart, const json_object *row, double longest) {
    double first = (double)json_get_count(row, chart->keys[0]);
    double second = (double)json_get_count(row, chart->keys[1]);
    int height = chart->stacked ? 100 : 48;
    fputs("<span>", out);
    output_html(out, json_get_text(row, chart->label));
    fprintf(out,
            "</span><svg aria-hidden=true><rect class=first width='%.2f%%' height='%d%%'/>"
            "<rect class=second x='%.2f%%' y='%d%%' width='%.2f%%' height='%d%%'/></svg>",
            100 * first / longest, height, chart->stacked ? 100 * first / longest : 0, 100 - height,
            100 * second / longest, height);
    if (chart->stacked)
        fprintf(out, "<span class=number>%s</span>\n", output_duration(first + second).text);
    else
        fprintf(out, "<span class=number>%s against %s</span>\n", output_duration(first).text,
                output_duration(second).text);
}

static void print_chart(FILE *out, const Chart *chart, json_object *summary) {
    json_object *rows = json_object_object_get(summary, chart->list);
    size_t count = json_length(rows) < CHART_BARS ? json_length(rows) : CHART_BARS;
    double longest = 0;
    for (size_t i = 0; i < count; i++)
        longest = fmax(longest, bar_length(chart, json_object_array_get_idx(rows, i)));
    if (longest == 0)
        return;
    fprintf(out, "<section><h2>%s</h2>\n<p>", chart->title);
    for (int i = 0; i < 2; i++)
        fprintf(out, "<svg class=key><rect class=%s width='100%%' height='100%%'/></svg>%s",
                i ? "second" : "first", chart->names[i]);
    fputs("</p>\n<div class=chart>\n", out);
    for (size_t i = 0; i < count; i++)
        print_bar(out, chart, json_object_array_get_idx(rows, i), longest);
    fputs("</div></section>\n", out);
}

static void print_cell(FILE *out, const json_object *row, const Column *column) {
    Figure figure;
    if (column->below)
        fprintf(out, "<small>%s: ", column->heading);
    else
        fputs(section_is_numeric(column) ? "<td class=number>" : "<td>", out);
    fputs(column->kind == CELL_CODE ? "<code>" : "", out);
    output_html(out, section_cell(row, column, &figure));
    fputs(column->kind == CELL_CODE ? "</code>" : "", out);
    fputs(column->below ? "</small>" : "", out);
}

static void print_section(FILE *out, const Section *section, json_object *summary) {
    json_object *rows = json_object_object_get(summary, section->key);
    if (!json_length(rows))
        return;
    const Column *columns[SECTION_MAX_COLUMNS];
    int count = section_columns(section, rows, columns);
    fprintf(out, "<section%s><h2>%s</h2>\n<div class=scroll><table>\n<tr>",
            section->level == SECTION_ALARMING ? " class=alarming" : "", section->title);
    for (int i = 0; i < count && !columns[i]->below; i++)
        fprintf(out, "<th%s>%s", section_is_numeric(columns[i]) ? " class=number" : "",
                columns[i]->heading);
    JSON_FOR_EACH (row, rows) {
        fputs("\n<tr>", out);
        for (int i = 0; i < count; i++)
            print_cell(out, row, columns[i]);
    }
    fputs("\n</table></div>\n", out);
    int64_t omitted = json_get_count(json_object_object_get(summary, "omitted"), section->key);
    if (omitted)
        fprintf(out, "<p>and %s more</p>\n", output_count(omitted).text);
    fputs("</section>\n", out);
}

void render_html(FILE *out, json_object *summary) {
    fputs(page_head, out);
    print_totals(out, json_object_object_get(summary, "totals"));
    for (const Section *section = sections; section->key; section++)
        if (section->level == SECTION_ALARMING)
            print_section(out, section, summary);
    step_chart_print(out, json_object_object_get(summary, "profiles"), CHART_BARS);
    for (size_t i = 0; i < sizeof charts / sizeof *charts; i++)
        print_chart(out, &charts[i], summary);
    for (const Section *section = sections; section->key; section++)
        if (section->level != SECTION_ALARMING)
            print_section(out, section, summary);
    fputs("</html>\n", out);
}
