#include "cli/report/step_chart.h"

#include "cli/output.h"

#include <math.h>
#include <string.h>

static void open_rectangle(FILE *out, const json_object *part, size_t place) {
    const char *name = json_get_text(part, "part");
    if (!strcmp(name, "GPU idle") || !strncmp(name, "taken off", strlen("taken off")))
        fprintf(out, "<rect class=%s height='100%%' ", *name == 'G' ? "idle" : "gone");
    else
        fprintf(out, "<rect class=p%zu height='100%%' ", place);
}

static double total_of(json_object *parts, const char *key) {
    double total = 0;
    JSON_FOR_EACH (part, parts)
        total += (double)json_get_count(part, key);
    return total;
}

static void print_bar(FILE *out, json_object *parts, const char *key, const char *label,
                      double longest) {
    double start = 0;
    fprintf(out, "<span>%s</span><svg aria-hidden=true>", label);
    JSON_FOR_EACH (part, parts) {
        double ns = (double)json_get_count(part, key);
        open_rectangle(out, part, part_index);
        fprintf(out, "x='%.2f%%' width='%.2f%%'/>", 100 * start / longest, 100 * ns / longest);
        start += ns;
    }
    fprintf(out, "</svg><span class=number>%s</span>\n", output_duration(start).text);
}

static void print_legend(FILE *out, json_object *parts) {
    fputs("<div class=legend>", out);
    JSON_FOR_EACH (part, parts) {
        Figure before = output_duration((double)json_get_count(part, "before_ns"));
        Figure after = output_duration((double)json_get_count(part, "after_ns"));
        fputs("<span><svg class=key>", out);
        open_rectangle(out, part, part_index);
        fputs("width='100%'/></svg>", out);
        output_html(out, json_get_text(part, "part"));
        bool changes = json_get_count(part, "after_ns") && strcmp(before.text, after.text) != 0;
        fprintf(out, ": %s%s%s</span>\n", before.text, changes ? " to " : "",
                changes ? after.text : "");
    }
    fputs("</div>\n", out);
}

void step_chart_print(FILE *out, json_object *profiles, size_t most) {
    if (!json_length(profiles))
        return;
    fputs("<section><h2>Each job's step, before and after</h2>\n", out);
    for (size_t i = 0; i < json_length(profiles) && i < most; i++) {
        const json_object *row = json_object_array_get_idx(profiles, i);
        json_object *parts = json_object_object_get(row, "parts");
        bool is_observed = json_object_object_get(row, "predicted_speedup");
        double longest = fmax(fmax(total_of(parts, "before_ns"), total_of(parts, "after_ns")), 1);
        fputs("<h3>", out);
        output_html(out, json_get_text(row, "job"));
        fprintf(out, " waits for %s</h3>\n<div class='chart step'>\n",
                json_get_text(row, "waits_for"));
        print_bar(out, parts, "before_ns", is_observed ? "stock, measured" : "stock, estimated",
                  longest);
        print_bar(out, parts, "after_ns", is_observed ? "Shunt, predicted" : "Shunt, measured",
                  longest);
        fputs("</div>\n", out);
        print_legend(out, parts);
    }
    fputs("</section>\n", out);
}
