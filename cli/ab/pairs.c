#include "cli/ab/pairs.h"

#include "cli/command.h"
#include "cli/records.h"
#include "cli/statistics.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    SHORT_WINDOW = 2,
    SHORT_PAIRS = 30,     /* before the windows grow */
    ENOUGH_LONG_PAIRS = 8 /* to do without the short ones */
};

/* A step this much slower than its arm's median did more than train. */
static const double outlier_factor = 2;

typedef struct {
    Pairs *pairs;
    const AbSchedule *schedule;
    double sum_ns[AB_MAX_STEPS];
    int64_t processes[AB_MAX_STEPS];
} Steps;

/* Ranks keep in step with each other, so their mean is the job's step time. */
static void add_record(json_object *record, const char *path, void *context) {
    (void)path;
    Steps *steps = context;
    json_object *times = json_object_object_get(record, "ab_step_ns");
    steps->pairs->intercepted = true;
    steps->pairs->steps = MAX(steps->pairs->steps, json_get_count(record, "steps"));
    steps->pairs->processes += json_length(times) > 0;
    for (size_t step = 0; step < json_length(times) && step < AB_MAX_STEPS; step++) {
        double ns = json_object_get_double(json_object_array_get_idx(times, step));
        steps->sum_ns[step] += MAX(ns, 0);
        steps->processes[step] += ns > 0;
    }
}

static double step_ns(const Steps *steps, int64_t step) {
    return steps->processes[step] ? steps->sum_ns[step] / (double)steps->processes[step] : 0;
}

static double usual_ns(const Steps *steps, int64_t first, int arm) {
    double *times = command_alloc(AB_MAX_STEPS * sizeof *times);
    size_t count = 0;
    for (int64_t step = first; step < AB_MAX_STEPS; step++)
        if (steps->processes[step] && ab_arm_of_step(steps->schedule, step) == arm)
            times[count++] = step_ns(steps, step);
    double median = count ? statistics_median(times, count) : 0;
    free(times);
    return median;
}

static void add_pair(const Steps *steps, int64_t first, int64_t window, const double usual[2]) {
    double mean[2] = {0};
    bool has_outlier = false;
    for (int64_t step = first; step < first + 2 * window; step++) {
        int arm = ab_arm_of_window(step / window);
        if (!steps->processes[step])
            return;
        has_outlier |= step_ns(steps, step) > outlier_factor * usual[arm];
        mean[arm] += step_ns(steps, step) / (double)window;
    }
    Pairs *pairs = steps->pairs;
    pairs->dropped += has_outlier;
    if (has_outlier)
        return;
    pairs->ns[0][pairs->count] = mean[0];
    pairs->ns[1][pairs->count++] = mean[1];
}

static void pair_up_from(const Steps *steps, int64_t first) {
    double usual[2] = {usual_ns(steps, first, 0), usual_ns(steps, first, 1)};
    int64_t window = ab_window_at(steps->schedule, first);
    steps->pairs->count = steps->pairs->dropped = 0;
    steps->pairs->least_window = window;
    while (first + 2 * window <= AB_MAX_STEPS) {
        add_pair(steps, first, window, usual);
        first += 2 * window;
        window = ab_window_at(steps->schedule, first);
    }
}

/* The first pair always goes: it holds each arm's first calls. */
static int64_t first_step(int64_t window, int64_t warmup) {
    return roundup(MAX(warmup, 1), 2 * window);
}

void pairs_from_records(const Job *job, const AbSchedule *schedule, int64_t warmup, Pairs *pairs) {
    Steps *steps = command_alloc(sizeof *steps);
    steps->pairs = pairs;
    steps->schedule = schedule;
    json_object_put(records_read(&job->dir, 1, job->record_prefix, add_record, steps));
    if (schedule->growth_step)
        pair_up_from(steps, schedule->growth_step);
    if (pairs->count < ENOUGH_LONG_PAIRS)
        pair_up_from(steps, first_step(schedule->window, warmup));
    free(steps);
}

AbSchedule pairs_default_schedule(int64_t warmup) {
    int64_t short_pair = 2 * (int64_t)SHORT_WINDOW;
    int64_t last = first_step(SHORT_WINDOW, warmup) + SHORT_PAIRS * short_pair;
    return (AbSchedule){SHORT_WINDOW, roundup(last, AB_GROWTH * short_pair)};
}

int64_t pairs_steps_needed(int64_t window, int64_t warmup) {
    return first_step(window, warmup) + 2 * window * LEAST_PAIRS;
}
