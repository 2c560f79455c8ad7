#include "cli/ab/pairs.h"

#include "cli/command.h"
#include "cli/records.h"
#include "cli/statistics.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    LEAST_STEPS_IN_RUN = 3,
    SHORT_WINDOW = 2,
    SHORT_PAIRS = 30,     /* The windows grow after this many pairs. */
    ENOUGH_LONG_PAIRS = 8 /* With this many long pairs, the short ones are left out. */
};

/* A step this much slower than its arm's median, and than its own size explains, did other work
 * too, such as saving a checkpoint. */
static const double outlier_factor = 2;

typedef struct {
    RunFacts *facts;
    Pairs *pairs;
    const AbSchedule *schedule;
    double sum_ns[AB_MAX_STEPS];
    double bytes[AB_MAX_STEPS];
    int64_t processes[AB_MAX_STEPS];
} Steps;

/* Ranks keep in step with each other, so their mean is the job's step time, and all wait for the
 * one with the most work. */
static void add_record(json_object *record, const char *path, void *context) {
    (void)path;
    Steps *steps = context;
    json_object *times = json_object_object_get(record, "ab_step_ns");
    json_object *works = json_object_object_get(record, "ab_step_bytes");
    RunFacts *facts = steps->facts;
    facts->intercepted = true;
    facts->steps = MAX(facts->steps, json_get_count(record, "steps"));
    facts->processes += json_length(times) > 0;
    facts->replays_graphs |= json_get_count(record, "graph_replays") > 0;
    facts->unlike_graph_ops = MAX(facts->unlike_graph_ops, json_get_count(record, "ab_graph_ops"));
    for (size_t step = 0; step < json_length(times) && step < AB_MAX_STEPS; step++) {
        double ns = json_object_get_double(json_object_array_get_idx(times, step));
        steps->sum_ns[step] += MAX(ns, 0);
        steps->processes[step] += ns > 0;
        steps->bytes[step] = MAX(steps->bytes[step], (double)json_item_count(works, step));
    }
}

/* An arm may have set another SHUNT_DIR than the job's. */
static Steps *read_steps(const Job *job, RunFacts *facts) {
    Steps *steps = command_alloc(sizeof *steps);
    *facts = (RunFacts){0};
    steps->facts = facts;
    char *dir = job_dir_in_environment();
    json_object_put(records_read(&dir, 1, job->record_prefix, add_record, steps));
    free(dir);
    return steps;
}

static double step_ns(const Steps *steps, int64_t step) {
    return steps->processes[step] ? steps->sum_ns[step] / (double)steps->processes[step] : 0;
}

typedef struct {
    double ns, bytes;
} Usual;

/* Returns the arm's median step. A run with no schedule has all its steps in one arm. */
static Usual usual_step(const Steps *steps, int64_t first, int arm) {
    double *times = command_alloc(AB_MAX_STEPS * sizeof *times);
    double *works = command_alloc(AB_MAX_STEPS * sizeof *works);
    size_t count = 0;
    for (int64_t step = first; step < AB_MAX_STEPS; step++)
        if (steps->processes[step] &&
            (!steps->schedule || ab_arm_of_step(steps->schedule, step) == arm)) {
            times[count] = step_ns(steps, step);
            works[count++] = steps->bytes[step];
        }
    Usual usual = {0};
    if (count)
        usual = (Usual){statistics_median(times, count), statistics_median(works, count)};
    free(times);
    free(works);
    return usual;
}

static bool is_outlier(const Steps *steps, int64_t step, Usual usual) {
    double size = usual.bytes > 0 ? MAX(steps->bytes[step] / usual.bytes, 1) : 1;
    return step_ns(steps, step) > outlier_factor * size * usual.ns;
}

static void add_pair(const Steps *steps, int64_t first, int64_t window, const Usual usual[2]) {
    Usual mean[2] = {0};
    bool has_outlier = false;
    for (int64_t step = first; step < first + 2 * window; step++) {
        int arm = ab_arm_of_window(step / window);
        if (!steps->processes[step])
            return;
        has_outlier |= is_outlier(steps, step, usual[arm]);
        mean[arm].ns += step_ns(steps, step) / (double)window;
        mean[arm].bytes += steps->bytes[step] / (double)window;
    }
    Pairs *pairs = steps->pairs;
    pairs->dropped += has_outlier;
    if (has_outlier)
        return;
    for (int arm = 0; arm < 2; arm++) {
        pairs->ns[arm][pairs->count] = mean[arm].ns;
        pairs->bytes[arm][pairs->count] = mean[arm].bytes;
    }
    pairs->count++;
}

static void pair_up_from(const Steps *steps, int64_t first) {
    Usual usual[2] = {usual_step(steps, first, 0), usual_step(steps, first, 1)};
    int64_t window = ab_window_at(steps->schedule, first);
    steps->pairs->count = steps->pairs->dropped = 0;
    steps->pairs->least_window = window;
    while (first + 2 * window <= AB_MAX_STEPS) {
        add_pair(steps, first, window, usual);
        first += 2 * window;
        window = ab_window_at(steps->schedule, first);
    }
}

/* The first pair of windows is always left out, because it holds each arm's slow first calls. */
static int64_t first_step(int64_t window, int64_t warmup) {
    return roundup(MAX(warmup, 1), 2 * window);
}

void pairs_from_records(const Job *job, const AbSchedule *schedule, int64_t warmup, RunFacts *facts,
                        Pairs *pairs) {
    Steps *steps = read_steps(job, facts);
    steps->pairs = pairs;
    steps->schedule = schedule;
    if (schedule->growth_step)
        pair_up_from(steps, schedule->growth_step);
    if (pairs->count < ENOUGH_LONG_PAIRS)
        pair_up_from(steps, first_step(schedule->window, warmup));
    free(steps);
}

double pairs_step_ns_of_run(const Job *job, int64_t warmup, RunFacts *facts) {
    Steps *steps = read_steps(job, facts);
    Usual usual = usual_step(steps, warmup, 0);
    double sum_ns = 0;
    int count = 0;
    for (int64_t step = warmup; step < AB_MAX_STEPS; step++) {
        if (steps->processes[step] && !is_outlier(steps, step, usual)) {
            sum_ns += step_ns(steps, step);
            count++;
        }
    }
    free(steps);
    return count >= LEAST_STEPS_IN_RUN ? sum_ns / count : 0;
}

AbSchedule pairs_default_schedule(int64_t warmup) {
    int64_t short_pair = 2 * (int64_t)SHORT_WINDOW;
    int64_t last = first_step(SHORT_WINDOW, warmup) + SHORT_PAIRS * short_pair;
    return (AbSchedule){SHORT_WINDOW, roundup(last, AB_GROWTH * short_pair)};
}

int64_t pairs_steps_needed(int64_t window, int64_t warmup) {
    return first_step(window, warmup) + 2 * window * LEAST_PAIRS;
}
