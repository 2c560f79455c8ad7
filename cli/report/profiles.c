#include "cli/report/profiles.h"

#include "cli/report/advice.h"
#include "cli/report/outlook.h"
#include "shim/text.h"

#include <math.h>

enum {
    NAMED_FAMILIES = 5
};

void profiles_describe(json_object *job, const json_object *record) {
    Outlook outlook;
    if (!outlook_of(record, &outlook))
        return;
    json_set_real(job, "busy_share", outlook.busy / outlook.step);
    json_set_text(job, "waits_for", outlook_waits_for(&outlook));
    json_set_real(job, outlook.is_observed ? "predicted_speedup" : "estimated_speedup",
                  outlook.before / outlook.after);
    json_set_text(job, "profile",
                  json_object_to_json_string_ext(json_object_object_get(record, "profile"),
                                                 JSON_C_TO_STRING_PLAIN));
}

static int compare_families(const void *left, const void *right) {
    int64_t a = json_get_count(*(json_object *const *)left, "ns"),
            b = json_get_count(*(json_object *const *)right, "ns");
    return (a < b) - (a > b);
}

static void add_part(json_object *parts, const char *name, double before_ns, double after_ns) {
    if (before_ns < 1 && after_ns < 1)
        return;
    json_object *part = json_append(parts, json_object_new_object());
    json_set_text(part, "part", name);
    json_set_int(part, "before_ns", (int64_t)fmin(fmax(before_ns, 0), 0x1p62));
    json_set_int(part, "after_ns", (int64_t)fmin(fmax(after_ns, 0), 0x1p62));
}

/* Kernels on several streams overlap, so the families are scaled to the time in which the GPU is
 * busy. */
static void add_parts(json_object *row, json_object *families, const Outlook *outlook) {
    const char *after_key = outlook->is_observed ? "after_ns" : "ns";
    double total = 0, total_after = 0, rest = outlook->busy, rest_after = outlook->busy_after;
    JSON_FOR_EACH (family, families) {
        total += (double)json_get_count(family, "ns");
        total_after += (double)json_get_count(family, after_key);
    }
    char largest[1024];
    TextBuffer sentence = TEXT_BUFFER(largest);
    json_object *parts = json_set(row, "parts", json_object_new_array());
    for (size_t i = 0; i < json_length(families) && i < NAMED_FAMILIES; i++) {
        const json_object *family = json_object_array_get_idx(families, i);
        double ns = (double)json_get_count(family, "ns") * outlook->busy / fmax(total, 1);
        double after_ns =
            (double)json_get_count(family, after_key) * outlook->busy_after / fmax(total_after, 1);
        add_part(parts, json_get_text(family, "family"), ns, after_ns);
        text_append(&sentence, "%s%s %.0f%%", i ? ", " : "", json_get_text(family, "family"),
                    100 * ns / outlook->step);
        rest -= ns;
        rest_after -= after_ns;
    }
    json_set_text(row, "largest", largest);
    add_part(parts, "the other families", rest, rest_after);
    add_part(parts, "GPU idle", outlook->step - outlook->busy,
             outlook->after - outlook->busy_after);
    add_part(parts, "taken off by Shunt (estimate)", outlook->before - outlook->step, 0);
}

static json_object *row_of(const json_object *job, const Outlook *outlook) {
    static const char *const shared[] = {
        "job", "mode", "busy_share", "waits_for", "predicted_speedup", "gpu_hours_per_day"};
    json_object *row = json_object_new_object();
    for (int i = 0; i < COUNT_OF(shared); i++)
        if (json_object_object_get(job, shared[i]))
            json_set(row, shared[i], json_object_get(json_object_object_get(job, shared[i])));
    json_set_int(row, "step_ns", (int64_t)fmin(outlook->step, 0x1p62));
    json_set_int(row, "taken_off_ns", (int64_t)fmin(outlook->before - outlook->step, 0x1p62));
    json_object *families =
        json_object_object_get(json_object_object_get(job, "profile"), "families");
    if (json_length(families))
        json_object_array_sort(families, compare_families);
    add_parts(row, families, outlook);
    return row;
}

json_object *profiles_finish(json_object *jobs, json_object *advice) {
    json_object *rows = json_object_new_array();
    JSON_FOR_EACH (job, jobs) {
        if (!json_object_object_get(job, "profile"))
            continue;
        json_set(job, "profile", json_tokener_parse(json_get_text(job, "profile")));
        Outlook outlook;
        if (!outlook_of(job, &outlook))
            continue;
        /* The job's counts are those of all its processes, so its own estimate stands. */
        if (!outlook.is_observed)
            outlook.before = outlook.step * json_object_get_double(
                                                json_object_object_get(job, "estimated_speedup"));
        json_append(rows, row_of(job, &outlook));
        advice_from_profile(advice, job, &outlook);
    }
    return rows;
}
