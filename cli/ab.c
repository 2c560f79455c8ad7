#include "cli/ab/arm.h"
#include "cli/ab/pairs.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/statistics.h"
#include "dispatch/settings.h"
#include "shim/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_RUNS = 100
};

typedef struct {
    Arm arms[2];
    AbSchedule schedule;
    long warmup, runs;
    bool json;
    bool whole_runs;
    Job job;
    Pairs pairs;
} Test;

static double run_once(Test *test, const Arm *a, const Arm *b) {
    arm_export(a, b);
    int64_t began = clock_now_ns();
    job_run(&test->job);
    arm_restore(a);
    return (double)(clock_now_ns() - began);
}

static bool may_go_on(const Job *job) {
    return job->status == 0 && !job->interrupted;
}

/* The first run of all is never counted, since it fills the file caches. */
static void alternate_runs(Test *test) {
    Pairs *pairs = &test->pairs;
    test->whole_runs = true;
    pairs->count = pairs->dropped = 0;
    for (long run = 0; run < 2 * test->runs && may_go_on(&test->job); run++) {
        int arm = ab_arm_of_window(run);
        fprintf(stderr, "shunt ab: run %ld of %ld, arm %c\n", run + 1, 2 * test->runs, 'A' + arm);
        pairs->ns[arm][run / 2] = run_once(test, &test->arms[arm], &test->arms[arm]);
        pairs->count += run % 2 && may_go_on(&test->job);
    }
}

static void say_why_steps_failed(const Test *test) {
    if (!test->pairs.intercepted)
        command_error("*** NOTHING WAS INTERCEPTED: no steps were found, and both arms run without "
                      "Shunt. ***");
    else if (!test->pairs.steps)
        command_error(
            "no steps were found: no optimiser that Shunt knows ran after a backward pass");
    else
        command_error("too few steps were timed: %" PRId64 " were found, and it takes %" PRId64
                      " outside CUDA graphs",
                      test->pairs.steps, pairs_steps_needed(test->schedule.window, test->warmup));
}

static void measure(Test *test) {
    if (test->arms[0].variable_count || test->arms[1].variable_count) {
        command_error("only mode, disable and enable can change in a running job");
        run_once(test, &test->arms[0], &test->arms[0]);
    } else {
        run_once(test, &test->arms[0], &test->arms[1]);
        pairs_from_records(&test->job, &test->schedule, test->warmup, &test->pairs);
        if (test->pairs.count >= LEAST_PAIRS || !test->job.started)
            return;
        say_why_steps_failed(test);
    }
    if (may_go_on(&test->job)) {
        command_error("alternating whole runs instead, start-up included");
        alternate_runs(test);
    }
}

static Interval speedup(const Pairs *pairs) {
    double *ratios = command_alloc(pairs->count * sizeof *ratios);
    for (size_t i = 0; i < pairs->count; i++)
        ratios[i] = pairs->ns[0][i] / pairs->ns[1][i];
    Interval interval = statistics_mean_ratio(ratios, pairs->count);
    free(ratios);
    return interval;
}

/* Geometric, so that the two arms' times give exactly the speed-up. */
static double arm_ns(const Pairs *pairs, int arm) {
    return statistics_mean_ratio(pairs->ns[arm], pairs->count).value;
}

static void print_json(const Test *test, Interval gain) {
    json_object *result = json_object_new_object();
    json_set_text(result, "method", test->whole_runs ? "runs" : "steps");
    for (int arm = 0; arm < 2; arm++) {
        json_object *side = json_set(result, arm ? "b" : "a", json_object_new_object());
        json_set_text(side, "setting", test->arms[arm].text);
        json_set_real(side, test->whole_runs ? "run_ms" : "step_ms",
                      arm_ns(&test->pairs, arm) / 1e6);
    }
    json_set_real(result, "speedup", gain.value);
    json_set_real(result, "low", gain.low);
    json_set_real(result, "high", gain.high);
    json_set_int(result, "pairs", (int64_t)test->pairs.count);
    json_set_int(result, "dropped_pairs", (int64_t)test->pairs.dropped);
    json_set_int(result, "least_window", test->whole_runs ? 0 : test->pairs.least_window);
    json_set_int(result, "steps", test->pairs.steps);
    json_set_int(result, "processes", test->pairs.processes);
    output_json(result);
    json_object_put(result);
}

static void print_text(const Test *test, Interval gain) {
    const Pairs *pairs = &test->pairs;
    putchar('\n');
    for (int arm = 0; arm < 2; arm++) {
        printf("%c  %10s a %s   ", 'A' + arm, output_duration(arm_ns(pairs, arm)).text,
               test->whole_runs ? "run" : "step");
        output_text(stdout, test->arms[arm].text);
        putchar('\n');
    }
    printf("speed-up of B over A: %.3fx, 95%% interval %.3f to %.3f%s\n", gain.value, gain.low,
           gain.high, gain.low <= 1 && 1 <= gain.high ? " (no difference shown)" : "");
    if (test->whole_runs)
        printf("from %zu pairs of whole runs\n", pairs->count);
    else
        printf("from %zu pairs of windows of %" PRId64
               " or more steps, timed on the device in %" PRId64 " process%s\n",
               pairs->count, pairs->least_window, pairs->processes,
               pairs->processes == 1 ? "" : "es");
    if (pairs->dropped)
        printf("left out: %zu more with a step over twice the usual time\n", pairs->dropped);
}

static void export_number(const char *name, int64_t number) {
    char *text = command_format("%" PRId64, number);
    setenv(name, text, 1);
    free(text);
}

static int conduct(Test *test, char **argv, const char *dir) {
    test->job.stdout_to_stderr = test->json;
    if (!job_prepare(&test->job, argv, dir))
        return EXIT_FAILURE;
    export_number("SHUNT_AB_WINDOW", test->schedule.window);
    export_number("SHUNT_AB_GROWTH_STEP", test->schedule.growth_step);
    unsetenv("SHUNT_CANARY"); /* it could make both arms observe */

    measure(test);
    bool has_result = test->pairs.count >= LEAST_PAIRS;
    if (has_result)
        (test->json ? print_json : print_text)(test, speedup(&test->pairs));
    else if (test->job.started)
        command_error("no result: the job failed or was stopped too early");
    int status = job_finish(&test->job);
    return status || has_result ? status : EXIT_FAILURE;
}

static int ab_main(int argc, char **argv) {
    static const struct option options[] = {
        {"a", required_argument, NULL, 'a'},      {"b", required_argument, NULL, 'b'},
        {"window", required_argument, NULL, 'w'}, {"warmup", required_argument, NULL, 'u'},
        {"runs", required_argument, NULL, 'r'},   {"dir", required_argument, NULL, 'd'},
        {"json", no_argument, NULL, 'j'},         {0}};
    static Test test = {.warmup = 8, .runs = LEAST_PAIRS};
    const char *typed[2] = {"off", "on"};
    const char *dir = NULL;
    for (int option; (option = command_next_option_before_job(argc, argv, options)) != -1;) {
        if (option == 'a' || option == 'b')
            typed[option - 'a'] = optarg;
        else if (option == 'w')
            test.schedule.window = command_number("--window", optarg, 1, AB_MAX_WINDOW);
        else if (option == 'u')
            test.warmup = command_number("--warmup", optarg, 0, AB_MAX_STEPS / 2);
        else if (option == 'r')
            test.runs = command_number("--runs", optarg, LEAST_PAIRS, MAX_RUNS);
        else if (option == 'd')
            dir = optarg;
        else
            test.json = true;
    }
    if (optind == argc)
        return command_usage_error("name a command, as in `shunt ab -- python train.py`");
    if (!settings_read(environ, &settings))
        return command_usage_error("both arms would be off, so the job was not started");
    if (!test.schedule.window)
        test.schedule = pairs_default_schedule(test.warmup);
    int status = EXIT_USAGE;
    if (arm_parse("--a", typed[0], &test.arms[0]) && arm_parse("--b", typed[1], &test.arms[1]))
        status = conduct(&test, argv + optind, dir);
    arm_free(&test.arms[0]);
    arm_free(&test.arms[1]);
    return status;
}

const Command command_ab = {
    .name = "ab",
    .summary = "measure how much faster a job is with Shunt, in one run",
    .help =
        "usage: shunt ab [OPTION...] -- COMMAND [ARGUMENT...]\n\n"
        "Runs the job once, switching between two arms every few training steps, and prints each\n"
        "arm's step time and the speed-up with a 95% interval. It takes 20 steps, and 256 are\n"
        "better; a job that you stop early still gives its result. If no steps are found, the\n"
        "command is run again several times, and whole runs are compared.\n\n"
        "  --a SETTING  arm A (default: off)\n"
        "  --b SETTING  arm B (default: on). A setting is a mode, or NAME=VALUE for a SHUNT_\n"
        "               variable, or several with semicolons: 'exact; disable=permute.rows'\n"
        "  --window N   steps before the arm may change (default: 2, later 8)\n"
        "  --warmup N   steps to leave out at the start (default: 8)\n"
        "  --runs N     whole runs for each arm, where those are compared (default: 3)\n"
        "  --dir DIR    keep the records here (default: SHUNT_DIR, else they are not kept)\n"
        "  --json       print the result as JSON; the job's output goes to standard error\n",
    .main = ab_main,
};
