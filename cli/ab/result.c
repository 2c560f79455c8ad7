#include "cli/ab/result.h"

#include "cli/command.h"
#include "cli/output.h"
#include "cli/records.h"
#include "cli/statistics.h"
#include "shim/files.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double least_unevenness = 1.01;

static const Pairs *compared(const Result *result) {
    return result->steps.count ? &result->steps : &result->runs;
}

/* The fit costs a degree of freedom, so it is made only if the work differs enough to matter. */
static bool is_adjusted(const Pairs *pairs) {
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < pairs->count; i++) {
        if (pairs->bytes[0][i] <= 0 || pairs->bytes[1][i] <= 0)
            return false;
        least = fmin(least, pairs->bytes[0][i] / pairs->bytes[1][i]);
        most = fmax(most, pairs->bytes[0][i] / pairs->bytes[1][i]);
    }
    return pairs->count > LEAST_PAIRS && most > least * least_unevenness;
}

static Interval speedup(const Pairs *pairs) {
    const double *times[] = {pairs->ns[0], pairs->ns[1]};
    const double *works[] = {pairs->bytes[0], pairs->bytes[1]};
    return statistics_paired_ratio(times, is_adjusted(pairs) ? works : NULL, pairs->count);
}

/* The two arms' times are those of equal work, so that their ratio is exactly the speed-up. */
static double arm_ns(const Pairs *pairs, int arm) {
    double product = statistics_geometric_mean(pairs->ns[0], pairs->count) *
                     statistics_geometric_mean(pairs->ns[1], pairs->count);
    return sqrt(product * pow(speedup(pairs).value, arm ? -1 : 1));
}

static json_object *describe(const Result *result, const Arm arms[2]) {
    const Pairs *pairs = compared(result);
    Interval gain = speedup(pairs);
    json_object *document = json_object_new_object();
    json_set_text(document, "method", result->runs.count ? "runs" : "steps");
    for (int arm = 0; arm < 2; arm++) {
        json_object *side = json_set(document, arm ? "b" : "a", json_object_new_object());
        json_set_text(side, "setting", arms[arm].text);
        if (result->steps.count)
            json_set_real(side, "step_ms", arm_ns(&result->steps, arm) / 1e6);
        if (result->runs.count)
            json_set_real(side, "run_ms", arm_ns(&result->runs, arm) / 1e6);
    }
    json_set_real(document, "speedup", gain.value);
    json_set_real(document, "low", gain.low);
    json_set_real(document, "high", gain.high);
    json_set_bool(document, "adjusted", is_adjusted(pairs));
    json_set_int(document, "pairs", (int64_t)pairs->count);
    json_set_int(document, "dropped_pairs", (int64_t)pairs->dropped);
    json_set_int(document, "least_window", pairs->least_window);
    json_set_int(document, "steps", result->facts.steps);
    json_set_int(document, "processes", result->facts.processes);
    return document;
}

static void add_to_record(json_object *record, const char *path, void *document) {
    json_set(record, "ab_result", json_object_get(document));
    const char *text = json_object_to_json_string_ext(record, JSON_C_TO_STRING_PLAIN);
    if (!files_replace(path, text, strlen(text)))
        command_error("cannot add the result to %s: %s", path, strerror(errno));
}

void result_keep(const Result *result, const Arm arms[2], const Job *job) {
    json_object *document = describe(result, arms);
    json_set_text(document, "run", job->record_prefix);
    json_object_put(records_read(&job->dir, 1, job->record_prefix, add_to_record, document));
    json_object_put(document);
}

void result_print_json(const Result *result, const Arm arms[2]) {
    json_object *document = describe(result, arms);
    output_json(document);
    json_object_put(document);
}

void result_print_text(const Result *result, const Arm arms[2]) {
    const Pairs *pairs = compared(result);
    Interval gain = speedup(pairs);
    putchar('\n');
    for (int arm = 0; arm < 2; arm++) {
        printf("%c  %10s a %s   ", 'A' + arm, output_duration(arm_ns(pairs, arm)).text,
               result->steps.count ? "step" : "run");
        output_text(stdout, arms[arm].text);
        putchar('\n');
    }
    printf("speed-up of B over A: %.3fx, 95%% interval %.3f to %.3f%s\n", gain.value, gain.low,
           gain.high, gain.low <= 1 && 1 <= gain.high ? " (no difference shown)" : "");
    if (result->runs.count)
        printf("from %zu pairs of whole runs, %s\n", pairs->count,
               result->steps.count ? "whose steps were timed on the device" : "start-up included");
    else
        printf("from %zu pairs of windows of %" PRId64
               " or more steps, timed on the device in %" PRId64 " process%s\n",
               pairs->count, pairs->least_window, result->facts.processes,
               result->facts.processes == 1 ? "" : "es");
    if (is_adjusted(pairs))
        puts("the steps differ in size, so the arms are compared at equal work");
    if (pairs->dropped)
        printf("left out: %zu more with a step over twice the usual time\n", pairs->dropped);
}
