#include "dispatch/profile/measure.h"

#include <stdlib.h>
#include <sys/param.h>

/* Matmuls, convolutions and attention slow down a little when less runs between them. On an H200,
 * once they fill half of a step, each further 1% of the step makes them 0.25% slower. */
static const double crowded_share = 0.5, crowding_loss = 0.25;

static double ns_of(const Lap *lap) {
    return (double)(lap->ended_ns - lap->began_ns);
}

static int compare_starts(const void *left, const void *right) {
    int64_t a = (*(Lap *const *)left)->began_ns, b = (*(Lap *const *)right)->began_ns;
    return (a > b) - (a < b);
}

static int compare_host_times(const void *left, const void *right) {
    int64_t a = (*(Lap *const *)left)->host_ns, b = (*(Lap *const *)right)->host_ns;
    return (a > b) - (a < b);
}

/* Returns the time in which any of the sorted laps runs, apart from those of one family. Each of
 * them gets its share of that time. */
static double share_out(Lap *const *sorted, size_t count, Family left_out) {
    int64_t total = 0, end = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        Lap *lap = sorted[i];
        if (lap->family == left_out)
            continue;
        int64_t sole_ns = MAX(lap->ended_ns - MAX(lap->began_ns, end), 0);
        lap->sole_share = (double)sole_ns / MAX(ns_of(lap), 1);
        total += sole_ns;
        end = MAX(end, lap->ended_ns);
    }
    return (double)total;
}

static bool uses_tensor_cores(Family family) {
    return family == FAMILY_MATMULS || family == FAMILY_CONVOLUTIONS ||
           family == FAMILY_ATTENTION || family == FAMILY_SLOW_ATTENTION;
}

static void put_plans_in(Lap *laps, size_t count) {
    double before[2] = {0}, after[2] = {0};
    for (Lap *lap = laps; lap < laps + count; lap++) {
        const Replacement *instead = &lap->replacement;
        lap->after_ns = instead->exists ? instead->ns + instead->share * ns_of(lap) : ns_of(lap);
        before[uses_tensor_cores(lap->family)] += ns_of(lap);
        after[uses_tensor_cores(lap->family)] += lap->after_ns;
    }
    double further_share = after[true] / MAX(after[true] + after[false], 1) -
                           MAX(before[true] / MAX(before[true] + before[false], 1), crowded_share);
    for (Lap *lap = laps; lap < laps + count; lap++)
        if (uses_tensor_cores(lap->family))
            lap->after_ns *= 1 + crowding_loss * MAX(further_share, 0);
}

static void add_lap(const Lap *lap, double weight, Share *share) {
    share->ns += weight * ns_of(lap);
    share->launches += weight;
    share->after_ns += weight * lap->after_ns;
    share->after_launches += !lap->replacement.exists || lap->after_ns > 0 ? weight : 0;
}

bool measure_step(const TimedStep *timed, bool has_launcher, StepFigures *step) {
    size_t count = timed->count;
    Lap **sorted = count ? (Lap **)calloc(count, sizeof *sorted) : NULL;
    if (!sorted)
        return false;
    for (size_t i = 0; i < count; i++)
        sorted[i] = &timed->laps[i];
    double weight = (double)timed->weight;
    step->bytes = (double)timed->bytes;
    /* A launch waits whenever the driver's queue is full, so the median stands for all. */
    qsort((void *)sorted, count, sizeof *sorted, compare_host_times);
    const Lap *median = sorted[count / 2];
    step->launch_ns = (double)median->host_ns;
    qsort((void *)sorted, count, sizeof *sorted, compare_starts);
    double computing_ns = weight * share_out(sorted, count, FAMILY_COLLECTIVES);
    step->busy_ns = weight * share_out(sorted, count, FAMILY_COUNT);
    step->collective_ns = step->busy_ns - computing_ns;
    free((void *)sorted);
    put_plans_in(timed->laps, count);
    for (const Lap *lap = timed->laps; lap < timed->laps + count; lap++)
        add_lap(lap, weight, &step->families[lap->family]);
    step->replays = replay_step(timed, step->launch_ns, has_launcher);
    return true;
}
