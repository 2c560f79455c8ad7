#include "cli/report/arms.h"

#include "cli/report/group.h"

#include <string.h>

bool arms_has(const json_object *job, const char *arm) {
    return !strcmp(json_get_text(job, "arm"), arm);
}

static void add_to(json_object *row, const char *key, int64_t count) {
    json_set_int(row, key, group_add_counts(json_get_count(row, key), count));
}

static json_object *total_arm(json_object *jobs, const char *arm) {
    static const char *const summed[] = {"processes",  "unfinished", "substituted", "observed",
                                         "mismatches", "saved_ns",   "possible_ns"};
    json_object *row = json_object_new_object();
    json_set_text(row, "arm", arm);
    JSON_FOR_EACH (job, jobs) {
        if (!arms_has(job, arm))
            continue;
        add_to(row, "jobs", 1);
        for (size_t i = 0; i < sizeof summed / sizeof *summed; i++)
            add_to(row, summed[i], json_get_count(job, summed[i]));
    }
    return row;
}

json_object *arms_totals(json_object *jobs) {
    static const char *const arms[] = {"canary", "control", "unassigned"};
    json_object *rows = json_object_new_array();
    for (size_t i = 0; i < sizeof arms / sizeof *arms; i++) {
        json_object *row = total_arm(jobs, arms[i]);
        if (json_get_count(row, "jobs"))
            json_append(rows, row);
        else
            json_object_put(row);
    }
    return rows;
}
