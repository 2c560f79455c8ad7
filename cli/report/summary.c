#include "cli/report/summary.h"

#include "cli/command.h"
#include "cli/records.h"
#include "cli/report/ab_tests.h"
#include "cli/report/advice.h"
#include "cli/report/arms.h"
#include "cli/report/comparisons.h"
#include "cli/report/group.h"
#include "cli/report/jobs.h"
#include "cli/report/plans.h"
#include "cli/report/profiles.h"
#include "shim/text.h"

#include <math.h>
#include <stdlib.h>

enum {
    REPORT_VERSION = 1,
    ADVISED_OPS = 1000 /* Advice looks at this many ops of each list, however few are shown. */
};

typedef struct {
    Jobs jobs;
    Plans plans;
    json_object *ab_tests;
    bool is_second_reading;
    Group totals, rules, chosen, declined, reasons, kernels, chain_ends, quarantined, notes,
        tryouts;
} Merge;

static Merge merge_start(void) {
    return (Merge){
        .ab_tests = json_object_new_array(),
        .totals = {.sums = {"substituted", "observed", "forwarded", "checked", "mismatches",
                            "saved_ns", "possible_ns", "unlisted", "saved_launches", "saved_bytes",
                            "possible_launches", "possible_bytes"}},
        .rules = {.keys = {"rule"},
                  .sums = {"saved_ns", "possible_ns", "substituted", "observed", "checked",
                           "mismatches", "saved_launches", "saved_bytes", "possible_launches",
                           "possible_bytes"},
                  .weights = 2},
        .chosen = {.keys = {"op", "rule", "plan"},
                   .sums = {"saved_ns", "possible_ns", "substituted", "observed"},
                   .weights = 2},
        .declined = {.keys = {"op", "rule", "reason", "plan"},
                     .sums = {"possible_ns", "forwarded"},
                     .weights = 1},
        .reasons = {.keys = {"name", "reason"}, .sums = {"forwarded"}},
        .kernels = {.keys = {"name", "reason"}, .sums = {"forwarded"}},
        .chain_ends = {.keys = {"cause"}, .sums = {"ended"}},
        .quarantined = {.keys = {"job", "rule", "op"}},
        .notes = {.keys = {"job", "note"}},
        .tryouts = {.keys = {"job", "part", "verdict"}, .sums = {"pairs", "per_mille"}},
    };
}

static void add_rows(Group *group, const json_object *record, const char *list, const char *job) {
    json_object *rows = json_object_object_get(record, list);
    JSON_FOR_EACH (row, rows) {
        if (job)
            json_set_text(row, "job", job);
        group_add(group, row);
    }
}

static void add_unqueued(Group *notes, const json_object *record, const char *job) {
    const char *why = json_get_text(record, "unqueued");
    if (!*why)
        return;
    char *note = command_format("launches are not queued: %s", why);
    json_object *row = json_object_new_object();
    json_set_text(row, "job", job);
    json_set_text(row, "note", note);
    group_add(notes, row);
    json_object_put(row);
    free(note);
}

/* Ranks that came to the same verdict share a row, which has the mean of their speed-ups. */
static void add_tryouts(Group *tryouts, const json_object *record, const char *job) {
    JSON_FOR_EACH (row, json_object_object_get(record, "tryouts"))
        json_set_int(
            row, "per_mille",
            lround(1000 *
                   fmin(fmax(json_object_get_double(json_object_object_get(row, "speedup")), 0),
                        1000)));
    add_rows(tryouts, record, "tryouts", job);
}

static void average_tryouts(json_object *rows) {
    JSON_FOR_EACH (row, rows) {
        int64_t processes = json_get_count(row, "processes");
        json_set_real(row, "speedup",
                      (double)json_get_count(row, "per_mille") / 1000 / (double)processes);
        json_set_int(row, "pairs", json_get_count(row, "pairs") / processes);
        json_object_object_del(row, "per_mille");
    }
}

static void add_record(json_object *record, const char *path, void *context) {
    Merge *merge = context;
    char *job = jobs_name(record, path);
    if (!merge->is_second_reading)
        jobs_add(&merge->jobs, job, record);
    ab_tests_add(merge->ab_tests, record, job);
    plans_add(&merge->plans, job, record);
    group_add(&merge->totals, record);
    add_rows(&merge->rules, record, "rules", NULL);
    add_rows(&merge->reasons, record, "reasons", NULL);
    add_rows(&merge->kernels, record, "kernels", NULL);
    add_rows(&merge->chain_ends, record, "chain_ends", NULL);
    add_rows(&merge->quarantined, record, "quarantined", job);
    add_rows(&merge->notes, record, "notes", job);
    add_unqueued(&merge->notes, record, job);
    add_tryouts(&merge->tryouts, record, job);
    json_object *ops = json_object_object_get(record, "ops");
    JSON_FOR_EACH (op, ops)
        group_add(*json_get_text(op, "reason") ? &merge->declined : &merge->chosen, op);
    free(job);
}

static bool needs_second_reading(Merge *merge) {
    Group *groups[] = {&merge->totals,  &merge->rules,   &merge->chosen,     &merge->declined,
                       &merge->reasons, &merge->kernels, &merge->chain_ends, &merge->quarantined,
                       &merge->notes,   &merge->tryouts};
    merge->is_second_reading = plans_need_second_reading(&merge->plans);
    for (int i = 0; i < COUNT_OF(groups); i++)
        merge->is_second_reading |= group_needs_second_reading(groups[i]);
    return merge->is_second_reading;
}

static json_object *finish_totals(Group *totals) {
    size_t omitted = 0;
    json_object *rows = group_finish(totals, 1, &omitted);
    json_object *row = json_object_get(json_object_array_get_idx(rows, 0));
    json_object_put(rows);
    return row ? row : json_object_new_object();
}

static json_object *set_group(json_object *summary, const char *key, Group *group, size_t limit) {
    size_t omitted = 0;
    json_object *rows = json_set(summary, key, group_finish(group, limit, &omitted));
    json_set_int(json_object_object_get(summary, "omitted"), key, (int64_t)omitted);
    return rows;
}

static void keep_top(json_object *summary, const char *key, size_t top) {
    json_object *rows = json_object_object_get(summary, key);
    json_object *omitted = json_object_object_get(summary, "omitted");
    size_t extra = json_length(rows) > top ? json_length(rows) - top : 0;
    if (extra)
        json_object_array_del_idx(rows, top, extra);
    json_set_int(omitted, key, json_get_count(omitted, key) + (int64_t)extra);
}

static json_object *rules_that_fuse(json_object *rules) {
    json_object *fusing = json_object_new_array();
    JSON_FOR_EACH (row, rules)
        if (json_get_count(row, "saved_launches") || json_get_count(row, "possible_launches"))
            json_append(fusing, json_object_get(row));
    return fusing;
}

json_object *summary_build(char *const *paths, int path_count, const char *prefix, size_t top) {
    Merge merge = merge_start();
    json_object *summary = json_object_new_object();
    json_set_int(summary, "version", REPORT_VERSION);
    json_set(summary, "unreadable", records_read(paths, path_count, prefix, add_record, &merge));
    if (needs_second_reading(&merge))
        json_object_put(records_read(paths, path_count, prefix, add_record, &merge));
    json_set(summary, "totals", finish_totals(&merge.totals));
    json_object *omitted = json_set(summary, "omitted", json_object_new_object());

    size_t differences_omitted;
    json_set(summary, "plan_differences", plans_finish(&merge.plans, &differences_omitted));
    json_set_int(omitted, "plan_differences", (int64_t)differences_omitted);
    set_group(summary, "quarantined", &merge.quarantined, top);
    set_group(summary, "notes", &merge.notes, top);
    average_tryouts(set_group(summary, "tryouts", &merge.tryouts, top));
    set_group(summary, "rules", &merge.rules, SIZE_MAX);
    set_group(summary, "reasons", &merge.reasons, SIZE_MAX);
    size_t considered = top > ADVISED_OPS ? top : ADVISED_OPS;
    json_object *chosen = set_group(summary, "chosen", &merge.chosen, considered);
    json_object *declined = set_group(summary, "declined", &merge.declined, considered);
    set_group(summary, "kernels", &merge.kernels, top);
    set_group(summary, "chain_ends", &merge.chain_ends, top);
    json_set(summary, "fusion", rules_that_fuse(json_object_object_get(summary, "rules")));
    json_object *advice = json_set(summary, "advice", advice_find(chosen, declined));

    /* The jobs' rows grow as they are finished, so they come once the groups' memory is free. */
    json_object *jobs = json_set(summary, "jobs", jobs_finish(&merge.jobs));
    json_set_int(json_object_object_get(summary, "totals"), "jobs", (int64_t)json_length(jobs));
    json_set(summary, "arms", arms_totals(jobs));
    json_object *uncompared = json_set(summary, "uncompared", json_object_new_array());
    json_set(summary, "comparisons", comparisons_make(jobs, uncompared));
    json_set(summary, "ab_tests", merge.ab_tests);
    keep_top(summary, "jobs", top);
    json_set(summary, "profiles", profiles_finish(jobs, advice));

    static const char *const lists[] = {"plan_differences", "chosen", "declined", "advice",
                                        "uncompared"};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        keep_top(summary, lists[i], top);
    return summary;
}

bool summary_has_calls(const json_object *summary) {
    const json_object *totals = json_object_object_get(summary, "totals");
    return json_get_count(totals, "substituted") || json_get_count(totals, "observed") ||
           json_get_count(totals, "forwarded");
}
