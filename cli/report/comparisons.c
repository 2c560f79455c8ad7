#include "cli/report/comparisons.h"

#include "cli/command.h"
#include "cli/report/arms.h"
#include "cli/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double count_tolerance = 0.05;
static const double size_tolerance = 0.02;
/* What a job holds includes its last batch and outputs, whose sizes change. */
static const double held_tolerance = 0.1;

static double count_of(const json_object *job, const char *key) {
    return (double)json_get_count(job, key);
}

static double quartile(const json_object *job, const char *key, size_t index) {
    return (double)json_item_count(json_object_object_get(job, key), index);
}

static double step_bytes(const json_object *job, size_t index) {
    return quartile(job, "step_bytes_quartiles", index);
}

static double per_step(const json_object *job, const char *key) {
    return count_of(job, key) / count_of(job, "processes") / count_of(job, "steps");
}

/* Returns NULL if the job's step time says something of its arm. */
static const char *why_untimed(const json_object *job) {
    if (!strcmp(json_get_text(job, "mode"), "off"))
        return "it was switched off";
    if (!json_get_count(job, "steps") || !json_get_count(job, "step_ns"))
        return "no steps were timed in it";
    if (json_get_count(job, "graphs_stale"))
        return "it replays CUDA graphs that were captured in another mode";
    if (!*json_get_text(job, "workload") && !json_get_count(job, "step_allocations"))
        return "Shunt saw no op by which to tell its work";
    return NULL;
}

static bool is_near(double a, double b, double tolerance) {
    return fabs(a - b) <= tolerance * a;
}

static bool have_same(const json_object *a, const json_object *b, const char *key) {
    return !strcmp(json_get_text(a, key), json_get_text(b, key));
}

static bool changes_shapes(const json_object *job) {
    return !is_near(step_bytes(job, 0), step_bytes(job, 2), size_tolerance);
}

static double calls_per_step(const json_object *job) {
    return per_step(job, "substituted") + per_step(job, "observed") + per_step(job, "forwarded");
}

/* The same ops are not enough, because a deeper model repeats them more often. Allocations count
 * that best, since a chain is one call for several. A job that has none has no chains either. */
static bool repeats_as_often(const json_object *a, const json_object *b) {
    double allocations[] = {count_of(a, "step_allocations"), count_of(b, "step_allocations")};
    return allocations[0] > 0 || allocations[1] > 0
               ? is_near(allocations[0], allocations[1], count_tolerance)
               : is_near(calls_per_step(a), calls_per_step(b), count_tolerance);
}

/* Jobs whose shapes change never make the same set of ops, but their weights take the same memory.
 */
static bool has_same_model(const json_object *a, const json_object *b) {
    if (!changes_shapes(a) || !changes_shapes(b))
        return have_same(a, b, "workload");
    return have_same(a, b, "program") &&
           is_near(count_of(a, "step_held_bytes"), count_of(b, "step_held_bytes"), held_tolerance);
}

/* A graph's calls are counted only while it is captured. */
static bool is_alike(const json_object *a, const json_object *b) {
    return has_same_model(a, b) && repeats_as_often(a, b) && have_same(a, b, "device") &&
           json_get_count(a, "last_rank") == json_get_count(b, "last_rank") &&
           is_near(per_step(a, "graph_replays"), per_step(b, "graph_replays"), count_tolerance) &&
           is_near(count_of(a, "graph_ops") / count_of(a, "processes"),
                   count_of(b, "graph_ops") / count_of(b, "processes"), count_tolerance);
}

/* Returns the time of a step of this size, or 0 if that is not among the job's middle half. A
 * larger step takes longer, so the quartiles of size and of time lie on one curve. */
static double step_ns_at(const json_object *job, double bytes) {
    double median = step_bytes(job, 1), median_ns = count_of(job, "step_ns");
    size_t side = bytes < median ? 0 : 2;
    double reach = step_bytes(job, side) - median;
    if (fabs(bytes - median) > fabs(reach) + size_tolerance * median)
        return 0;
    if (fabs(reach) <= size_tolerance * median)
        return median_ns;
    double reach_ns = quartile(job, "step_ns_quartiles", side) - median_ns;
    return fmax(median_ns + reach_ns * (bytes - median) / reach, 0);
}

typedef struct {
    const json_object **jobs;
    double *step_ns;
    size_t count;
} Arm;

static json_object *describe(const json_object *example, Arm canary, Arm control) {
    double canary_ns = statistics_median(canary.step_ns, canary.count);
    double control_ns = statistics_median(control.step_ns, control.count);
    json_object *row = json_object_new_object();
    json_set_text(row, "example_job", json_get_text(example, "job"));
    json_set_text(row, "program", json_get_text(example, "program"));
    json_set_int(row, "canary_jobs", (int64_t)canary.count);
    json_set_int(row, "control_jobs", (int64_t)control.count);
    json_set_int(row, "canary_step_ns", llround(canary_ns));
    json_set_int(row, "control_step_ns", llround(control_ns));
    json_set_real(row, "speedup", control_ns / canary_ns);
    return row;
}

static void add_uncompared(json_object *rows, const json_object *job, const char *reason) {
    json_object *row = json_append(rows, json_object_new_object());
    json_set_text(row, "job", json_get_text(job, "job"));
    json_set_text(row, "reason", reason);
}

typedef struct {
    json_object *jobs;
    bool *is_left_out;
    Arm canary, control;
} Search;

/* Puts the jobs that do the example's work in their arms. Returns why the control arm has none, or
 * NULL. A control job may serve several comparisons. */
static const char *gather(Search *search, const json_object *example) {
    const char *reason = "no control job has the same model, GPU and number of ranks";
    search->canary.count = search->control.count = 0;
    for (size_t i = 0; i < json_length(search->jobs); i++) {
        const json_object *job = json_object_array_get_idx(search->jobs, i);
        if (search->is_left_out[i] || !is_alike(example, job))
            continue;
        bool is_canary = arms_has(job, "canary");
        if (!is_canary)
            reason = "the control jobs with the same model take larger or smaller steps";
        double step_ns = step_ns_at(job, step_bytes(example, 1));
        if (step_ns == 0)
            continue;
        Arm *arm = is_canary ? &search->canary : &search->control;
        arm->jobs[arm->count] = job;
        arm->step_ns[arm->count++] = step_ns;
        search->is_left_out[i] = is_canary;
    }
    return search->control.count ? NULL : reason;
}

static Arm make_arm(size_t count) {
    return (Arm){command_alloc(count * sizeof(void *)), command_alloc(count * sizeof(double))};
}

static void free_arm(Arm arm) {
    free(arm.jobs);
    free(arm.step_ns);
}

json_object *comparisons_make(json_object *jobs, json_object *uncompared) {
    size_t count = json_length(jobs);
    Search search = {jobs, command_alloc(count * sizeof(bool)), make_arm(count), make_arm(count)};
    JSON_FOR_EACH (job, jobs) {
        const char *reason = why_untimed(job);
        search.is_left_out[job_index] =
            reason || !(arms_has(job, "canary") || arms_has(job, "control"));
        if (reason && arms_has(job, "canary"))
            add_uncompared(uncompared, job, reason);
    }
    json_object *rows = json_object_new_array();
    JSON_FOR_EACH (example, jobs) {
        if (search.is_left_out[example_index] || !arms_has(example, "canary"))
            continue;
        const char *reason = gather(&search, example);
        for (size_t i = 0; reason && i < search.canary.count; i++)
            add_uncompared(uncompared, search.canary.jobs[i], reason);
        if (!reason && search.canary.count)
            json_append(rows, describe(example, search.canary, search.control));
    }
    free(search.is_left_out);
    free_arm(search.canary);
    free_arm(search.control);
    return rows;
}
