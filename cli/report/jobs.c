#include "cli/report/jobs.h"

#include "cli/command.h"
#include "cli/report/group.h"
#include "cli/report/profiles.h"
#include "shim/text.h"

#include <libgen.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

/* These fields are added up over a job's processes. */
static const char *const summed[] = {
    "substituted", "observed", "forwarded",    "checked",       "mismatches", "saved_ns",
    "possible_ns", "finished", "reproducible", "graph_replays", "graph_ops",  "graphs_stale"};
/* These fields are taken from the latest process of the job's first rank. */
static const char *const copied[] = {"arm",   "mode",    "device",   "framework", "program",
                                     "steps", "step_ns", "workload", "unqueued"};
/* These too, but only a record that has one gives it to its job. */
static const char *const copied_if_there[] = {"step_allocations", "step_held_bytes",
                                              "step_bytes_quartiles", "step_ns_quartiles"};

enum {
    SUMMED = sizeof summed / sizeof *summed,
    COPIED = sizeof copied / sizeof *copied
};

struct MergedJob {
    UT_hash_handle hh;
    char *key;
    /* These are the copied fields as JSON text, which is smaller than objects. */
    char *description;
    int64_t sums[SUMMED];
    int64_t processes, first_rank, last_rank, started, seconds;
};

char *jobs_name(const json_object *record, const char *path) {
    const char *id = json_get_text(record, "job");
    if (*id)
        return command_format("%s", id);
    char *copy = command_format("%s", path);
    char *name = command_format("%s", dirname(copy));
    free(copy);
    return name;
}

/* A job that restarts into the other arm, after the canary's share was raised, is in both. */
static MergedJob *find_job(Jobs *jobs, const char *name, const json_object *record) {
    char *key = command_format("%s\n%s", name, json_get_text(record, "arm"));
    MergedJob *job = NULL;
    HASH_FIND_STR(jobs->table, key, job);
    if (job) {
        free(key);
    } else {
        job = command_alloc(sizeof *job);
        *job = (MergedJob){.key = key, .first_rank = INT64_MAX};
        HASH_ADD_KEYPTR(hh, jobs->table, key, strlen(key), job);
    }
    return job;
}

static void copy_field(json_object *row, const json_object *record, const char *key) {
    json_set(row, key, json_object_get(json_object_object_get(record, key)));
}

static char *describe(const char *name, const json_object *record) {
    json_object *row = json_object_new_object();
    json_set_text(row, "job", name);
    for (int i = 0; i < COPIED; i++)
        copy_field(row, record, copied[i]);
    for (int i = 0; i < COUNT_OF(copied_if_there); i++)
        if (json_object_object_get(record, copied_if_there[i]))
            copy_field(row, record, copied_if_there[i]);
    profiles_describe(row, record);
    /* Such a record has the mode of its last step, and the steps of both arms. */
    if (json_object_object_get(record, "ab_result")) {
        json_set_text(row, "mode", "ab");
        json_set_int(row, "step_ns", 0);
    }
    char *text = command_format("%s", json_object_to_json_string_ext(row, JSON_C_TO_STRING_PLAIN));
    json_object_put(row);
    return text;
}

void jobs_add(Jobs *jobs, const char *name, const json_object *record) {
    MergedJob *job = find_job(jobs, name, record);
    int64_t rank = json_get_count(record, "rank");
    int64_t started = json_get_count(record, "started");
    if (!job->processes++ || rank < job->first_rank ||
        (rank == job->first_rank && started > job->started)) {
        job->first_rank = rank;
        job->started = started;
        free(job->description);
        job->description = describe(name, record);
    }
    if (rank > job->last_rank)
        job->last_rank = rank;
    int64_t updated = json_get_count(record, "updated");
    job->seconds = group_add_counts(job->seconds, updated > started ? updated - started : 1);
    for (int i = 0; i < SUMMED; i++)
        job->sums[i] = group_add_counts(job->sums[i], json_get_count(record, summed[i]));
}

static int64_t gain(const json_object *job) {
    return group_add_counts(json_get_count(job, "saved_ns"), json_get_count(job, "possible_ns"));
}

static double real_of(const json_object *row, const char *key) {
    return json_object_get_double(json_object_object_get(row, key));
}

/* This is the share of the job's time that Shunt saves. Without a profile only the GPU's part is
 * known. */
static double saved_share(const json_object *row, int64_t seconds) {
    double speedup = real_of(row, "predicted_speedup") + real_of(row, "estimated_speedup");
    if (speedup > 0)
        return fmax(1 - 1 / speedup, 0);
    double lived = 1e9 * (double)seconds + (double)json_get_count(row, "saved_ns");
    return fmin((double)gain(row) / lived, 1);
}

static json_object *finish_row(MergedJob *job) {
    json_object *row = json_tokener_parse(job->description);
    json_set_int(row, "processes", job->processes);
    json_set_int(row, "last_rank", job->last_rank);
    for (int i = 0; i < SUMMED; i++)
        json_set_int(row, summed[i], job->sums[i]);
    json_set_int(row, "unfinished", job->processes - json_get_count(row, "finished"));
    json_object_object_del(row, "finished");
    json_set_bool(row, "reproducible", json_get_count(row, "reproducible") >= job->processes);
    json_set_real(row, "gpu_hours_per_day",
                  24 * ((double)job->last_rank + 1) * saved_share(row, job->seconds));
    return row;
}

static int compare_jobs(const void *left, const void *right) {
    const json_object *a = *(json_object *const *)left;
    const json_object *b = *(json_object *const *)right;
    double more_hours = real_of(a, "gpu_hours_per_day") - real_of(b, "gpu_hours_per_day");
    if (more_hours != 0)
        return more_hours > 0 ? -1 : 1;
    if (gain(a) != gain(b))
        return gain(a) > gain(b) ? -1 : 1;
    int order = strcmp(json_get_text(a, "job"), json_get_text(b, "job"));
    return order ? order : strcmp(json_get_text(a, "arm"), json_get_text(b, "arm"));
}

json_object *jobs_finish(Jobs *jobs) {
    json_object *rows = json_object_new_array();
    MergedJob *job = jobs->table;
    HASH_CLEAR(hh, jobs->table);
    while (job) {
        MergedJob *next = job->hh.next;
        json_append(rows, finish_row(job));
        free(job->key);
        free(job->description);
        free(job);
        job = next;
    }
    json_object_array_sort(rows, compare_jobs);
    return rows;
}
