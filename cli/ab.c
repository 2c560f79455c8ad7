#include "cli/ab/arm.h"
#include "cli/ab/pairs.h"
#include "cli/ab/result.h"
#include "cli/command.h"
#include "dispatch/settings/settings.h"
#include "shim/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_RUNS = 100
};

static const char offer_of_runs[] =
    "If it is safe to repeat the command, give --runs 3: it then runs "
    "seven times in all, and whole runs are compared";

typedef struct {
    Arm arms[2];
    AbSchedule schedule;
    long warmup;
    long runs; /* This is 0 unless the user has allowed the command to run again. */
    bool json;
    Job job;
    bool dir_hangs;
    Result result;
} Test;

static bool may_go_on(const Test *test) {
    return test->job.status == 0 && !test->job.interrupted && !test->dir_hangs;
}

static bool needs_whole_runs(const Test *test) {
    return test->arms[0].variable_count || test->arms[1].variable_count;
}

static void run_in_one_arm(Test *test, const Arm *arm, double *run_ns, double *step_ns) {
    arm_export(arm, arm);
    int64_t began = clock_now_ns();
    job_run(&test->job);
    *run_ns = (double)(clock_now_ns() - began);
    test->dir_hangs = !job_dir_answers(&test->job);
    if (!test->dir_hangs)
        *step_ns = pairs_step_ns_of_run(&test->job, test->warmup, &test->result.facts);
    arm_restore(arm);
}

/* Step times are compared if every run has some, since start-up would dilute a whole run's gain. */
static void alternate_runs(Test *test) {
    Result *result = &test->result;
    result->steps = (Pairs){0};
    bool all_have_steps = true;
    for (long run = 0; run < 2 * test->runs && may_go_on(test); run++) {
        int arm = ab_arm_of_window(run);
        fprintf(stderr, "shunt ab: run %ld of %ld, arm %c\n", run + 1, 2 * test->runs, 'A' + arm);
        double *step_ns = &result->steps.ns[arm][run / 2];
        run_in_one_arm(test, &test->arms[arm], &result->runs.ns[arm][run / 2], step_ns);
        all_have_steps &= *step_ns > 0 || !may_go_on(test);
        result->runs.count += run % 2 && may_go_on(test);
    }
    result->steps.count = all_have_steps ? result->runs.count : 0;
}

static void say_why_steps_failed(const Test *test) {
    const RunFacts *facts = &test->result.facts;
    if (facts->unlike_graph_ops)
        command_error("the job replays CUDA graphs, which keep the kernels of the arm that they "
                      "were captured in, and the arms differ in %" PRId64
                      " of the captured calls. One run cannot compare them",
                      facts->unlike_graph_ops);
    else if (!facts->steps)
        command_error(
            "no steps were found: no optimiser that Shunt knows ran after a backward pass%s",
            facts->replays_graphs ? ", outside CUDA graphs" : "");
    else if (test->result.steps.dropped)
        command_error(
            "too few steps were even: %zu pairs of windows had a step over twice the usual "
            "time, and %zu are left. Let the job run longer",
            test->result.steps.dropped, test->result.steps.count);
    else
        command_error("too few steps were timed: %" PRId64 " were found, and it takes %" PRId64
                      " outside CUDA graphs",
                      facts->steps, pairs_steps_needed(test->schedule.window, test->warmup));
}

static bool alternate_steps(Test *test) {
    Result *result = &test->result;
    arm_export(&test->arms[0], &test->arms[1]);
    job_run(&test->job);
    test->dir_hangs = !job_dir_answers(&test->job);
    if (test->dir_hangs)
        return false;
    pairs_from_records(&test->job, &test->schedule, test->warmup, &result->facts, &result->steps);
    return result->steps.count >= LEAST_PAIRS && !result->facts.unlike_graph_ops;
}

/* Returns false after an error message. When whole runs are compared the first never counts,
 * because it fills the file caches. */
static bool measure(Test *test) {
    double ignored;
    if (needs_whole_runs(test))
        run_in_one_arm(test, &test->arms[0], &ignored, &ignored);
    else if (alternate_steps(test))
        return true;
    if (!test->job.started || test->dir_hangs)
        return false;
    if (!test->result.facts.intercepted) {
        command_error("*** NOTHING WAS INTERCEPTED, so there is no result. ***");
        command_error("the job used no accelerator, or SHUNT_DIR cannot be written, or the work "
                      "ran where LD_PRELOAD does not reach (a container, sudo, ssh)");
        return false;
    }
    if (!needs_whole_runs(test))
        say_why_steps_failed(test);
    if (!test->runs && may_go_on(test)) {
        command_error("no result. %s", offer_of_runs);
        return false;
    }
    alternate_runs(test);
    if (test->result.runs.count < LEAST_PAIRS)
        command_error("no result: the job failed or was stopped too early");
    return test->result.runs.count >= LEAST_PAIRS;
}

static void export_number(const char *name, int64_t number) {
    char *text = command_format("%" PRId64, number);
    setenv(name, text, 1);
    free(text);
}

static int conduct(Test *test, char **argv, const char *dir) {
    if (needs_whole_runs(test) && !test->runs)
        return command_usage_error("only mode, disable and enable can change in a running job. %s",
                                   offer_of_runs);
    test->job.stdout_to_stderr = test->json;
    if (!job_prepare(&test->job, argv, dir))
        return EXIT_FAILURE;
    export_number("SHUNT_AB_WINDOW", test->schedule.window);
    export_number("SHUNT_AB_GROWTH_STEP", test->schedule.growth_step);
    unsetenv("SHUNT_CANARY"); /* A canary could make both arms observe. */

    bool has_result = measure(test);
    if (has_result)
        (test->json ? result_print_json : result_print_text)(&test->result, test->arms);
    if (has_result && !test->job.dir_is_temporary && !test->dir_hangs)
        result_keep(&test->result, test->arms, &test->job);
    int status = job_finish(&test->job);
    return status || has_result ? status : EXIT_FAILURE;
}

static int ab_main(int argc, char **argv) {
    static const struct option options[] = {
        {"a", required_argument, NULL, 'a'},      {"b", required_argument, NULL, 'b'},
        {"window", required_argument, NULL, 'w'}, {"warmup", required_argument, NULL, 'u'},
        {"runs", required_argument, NULL, 'r'},   {"dir", required_argument, NULL, 'd'},
        {"json", no_argument, NULL, 'j'},         {0}};
    static Test test = {.warmup = 8};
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
        "better; a job that you stop early still gives its result. It fails, and says why, if it\n"
        "finds too few steps, or CUDA graphs that the arms would fill differently.\n\n"
        "  --a SETTING  arm A (default: off)\n"
        "  --b SETTING  arm B (default: on). A setting is a mode, or NAME=VALUE for a SHUNT_\n"
        "               variable, or several with semicolons: 'exact; disable=permute.rows'\n"
        "  --window N   steps before the arm may change (default: 2, later 8)\n"
        "  --warmup N   steps to leave out at the start (default: 8)\n"
        "  --runs N     where one run cannot tell, run the command N more times in each arm\n"
        "               (3 or more), and compare those. Without this it never runs twice\n"
        "  --dir DIR    keep the records here (default: SHUNT_DIR, else they are not kept)\n"
        "  --json       print the result as JSON; the job's output goes to standard error\n",
    .main = ab_main,
};
