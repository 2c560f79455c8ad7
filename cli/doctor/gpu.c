/* The self-test is a small job, so that it takes the path that the real job will take. */
#include "cli/doctor/gpu.h"

#include "cli/command.h"
#include "cli/job.h"
#include "cli/report/summary.h"
#include "rules/rules.h"
#include "shim/symbols.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__asm__(".pushsection .rodata\n"
        "self_test_script: .incbin \"cli/doctor/self_test.py\"\n.byte 0\n.popsection");
extern char self_test_script[] __attribute__((visibility("hidden")));

static const char subject[] = "self-test";

static bool has_gpu(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    int (*initialise)(unsigned) = driver ? symbols_next_dlsym()(driver, "cuInit") : NULL;
    return initialise && initialise(0) == 0;
}

static int64_t substituted(const json_object *summary, const char *rule) {
    JSON_FOR_EACH (row, json_object_object_get(summary, "rules")) {
        if (!strcmp(json_get_text(row, "rule"), rule))
            return json_get_count(row, "substituted");
    }
    return 0;
}

static void judge_rule(json_object *findings, const char *rule, bool fired, bool right) {
    char *disable = command_format("Set SHUNT_DISABLE=%s on this machine, and report it.", rule);
    if (fired && right)
        findings_add(findings, FINDING_OK, subject, NULL, "%s fired, and was right", rule);
    else if (fired)
        findings_add(findings, FINDING_PROBLEM, subject, disable, "%s gave a wrong result", rule);
    else if (!right)
        findings_add(findings, FINDING_PROBLEM, subject,
                     "Another rule or the vendor gave it. To see which, set SHUNT_DIR, run this "
                     "again and read `shunt report`.",
                     "%s did not fire, and its call gave a wrong result", rule);
    else
        findings_add(findings, FINDING_NOTE, subject,
                     "To see why, set SHUNT_DIR, run this again and read `shunt report`.",
                     "%s did not fire", rule);
    free(disable);
}

static void judge_queue(json_object *findings, const json_object *summary) {
    const char *rule = rules[RULE_LAUNCH_QUEUE].name;
    const char *why = "";
    JSON_FOR_EACH (job, json_object_object_get(summary, "jobs"))
        why = json_get_text(job, "unqueued");
    if (*why)
        findings_add(findings, FINDING_NOTE, subject,
                     "Remove that cause, if the job can do without.", "launches are not queued: %s",
                     why);
    else
        judge_rule(findings, rule, substituted(summary, rule) > 0, true);
}

static void judge(json_object *findings, const Job *job) {
    char *path = command_format("%s/%sverdicts", job->dir, job->record_prefix);
    json_object *verdicts = job->status == 0 ? json_object_from_file(path) : NULL;
    unlink(path);
    free(path);
    if (!verdicts) {
        findings_add(findings, FINDING_PROBLEM, subject,
                     "See its messages above, and check that PyTorch runs here without Shunt.",
                     "it did not run to its end");
        return;
    }
    json_object *summary = summary_build(&job->dir, 1, job->record_prefix, RULE_COUNT);
    for (const Rule *rule = rules; rule < rules + RULE_COUNT; rule++)
        if (json_object_object_get(verdicts, rule->name))
            judge_rule(findings, rule->name, substituted(summary, rule->name) > 0,
                       json_get_count(verdicts, rule->name));
    judge_queue(findings, summary);
    json_object_put(summary);
    json_object_put(verdicts);
}

void examine_gpu(json_object *findings, const char *environment, const char *torch_library) {
    if (!has_gpu()) {
        findings_add(findings, FINDING_NOTE, subject, "Run this again on a node with a GPU.",
                     "skipped: no NVIDIA GPU answers here");
        return;
    }
    if (!torch_library) {
        findings_add(findings, FINDING_NOTE, subject, "Name an environment that has PyTorch.",
                     "skipped: it needs PyTorch");
        return;
    }
    char *python = command_format("%s/bin/python", environment);
    char *argv[] = {access(python, X_OK) ? "python3" : python, "-c", self_test_script,
                    (char *)torch_library, NULL};
    setenv("SHUNT_MODE", "on", 1);
    setenv("SHUNT_ENABLE", "all", 1);
    setenv("SHUNT_SPARE_CORE", "on", 1);
    unsetenv("SHUNT_DISABLE");
    unsetenv("SHUNT_CANARY");
    unsetenv("SHUNT_CONTROL");
    Job job = {.stdout_to_stderr = true};
    if (job_prepare(&job, argv, NULL)) {
        job_run(&job);
        judge(findings, &job);
        if (!job.interrupted)
            job.status = 0; /* A crash of the test is a finding, and must not end this command. */
        job_finish(&job);
    } else {
        findings_add(findings, FINDING_PROBLEM, subject, "See the message above.", "cannot start");
    }
    free(python);
}
