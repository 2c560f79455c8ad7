#include "cli/command.h"
#include "cli/output.h"
#include "cli/tune/sweep.h"
#include "cli/tune/workload.h"
#include "dispatch/cublas/plan_file.h"
#include "shim/clock.h"
#include "shim/files.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_SECONDS = 120,
    MAX_SECONDS = 7 * 24 * 3600,
    BAR_WIDTH = 30
};

typedef struct {
    const char *output;
    const char *cublas_library;
    long seconds;
    bool json;
} Request;

typedef struct {
    json_object *plan;
    json_object *results;
    int done, winners;
    double saved_ms_per_step, step_ms;
} Progress;

static volatile sig_atomic_t interruption;
static double deadline;

static double now(void) {
    return (double)clock_now_ns() / NS_PER_SECOND;
}

static void note_interruption(int signal_number) {
    interruption = signal_number;
}

static bool should_stop(void) {
    return interruption || now() > deadline;
}

/* Only a terminal can draw a line again, so a log gets no progress. */
static void show_progress(const Progress *progress, int count) {
    if (!isatty(STDERR_FILENO))
        return;
    static const char bar[BAR_WIDTH + 1] = "##############################";
    int filled = BAR_WIDTH * progress->done / count;
    double left = deadline - now();
    fprintf(stderr, "[%-*.*s] %d of %d matmuls, %d improved, %.0f s left  \r", BAR_WIDTH, filled,
            bar, progress->done, count, progress->winners, left > 0 ? left : 0);
}

static bool save(json_object *plan, const char *path) {
    char *text =
        command_format("%s\n", json_object_to_json_string_ext(plan, JSON_C_TO_STRING_PRETTY |
                                                                        JSON_C_TO_STRING_SPACED));
    bool saved = files_replace(path, text, strlen(text));
    if (!saved)
        command_error("cannot write %s: %s", path, strerror(errno));
    free(text);
    return saved;
}

static void add_times(json_object *row, const Sweep *sweep) {
    json_set_real(row, "vendor_us", sweep->vendor_us);
    json_set_real(row, "default_us", sweep->default_us);
    json_set_real(row, "best_us", sweep->best_us);
}

static void add_result(Progress *progress, const RecordedMatmul *recorded, const Sweep *sweep) {
    json_object *row = json_append(progress->results, json_object_new_object());
    json_set_text(row, "op", recorded->line);
    json_set_int(row, "calls", recorded->calls);
    json_set_bool(row, "planned", sweep->won);
    if (sweep->skipped) {
        json_set_text(row, "skipped", sweep->skipped);
    } else {
        json_set_int(row, "tried", sweep->tried);
        add_times(row, sweep);
    }
    if (sweep->won)
        add_times(plan_file_add(progress->plan, &recorded->matmul, &sweep->best), sweep);
    progress->done++;
    progress->winners += sweep->won;
    if (sweep->won)
        progress->saved_ms_per_step +=
            recorded->calls_per_step * (sweep->default_us - sweep->best_us) / 1e3;
}

/* The file is written after each winner, so that even a killed run leaves its results. */
static bool sweep_all(const Gpu *gpu, const Workload *workload, const Request *request,
                      Progress *progress) {
    while (progress->done < workload->count && progress->winners < PLAN_FILE_MAX_MATMULS &&
           !should_stop()) {
        show_progress(progress, workload->count);
        const RecordedMatmul *recorded = &workload->matmuls[progress->done];
        Sweep sweep;
        sweep_matmul(gpu, &recorded->matmul, should_stop, &sweep);
        add_result(progress, recorded, &sweep);
        if (sweep.won && !save(progress->plan, request->output))
            return false;
    }
    show_progress(progress, workload->count);
    if (isatty(STDERR_FILENO))
        fputc('\n', stderr);
    return interruption || save(progress->plan, request->output);
}

static double time_of(const json_object *row, const char *key) {
    return json_object_get_double(json_object_object_get(row, key));
}

static void print_results(const Progress *progress, int count, const Request *request) {
    printf("%10s %10s %10s  %s\n", "vendor us", "default us", "best us", "matmul");
    JSON_FOR_EACH (row, progress->results) {
        const char *line = json_get_text(row, "op");
        int length = (int)(strstr(line, " cublas=") - line);
        if (*json_get_text(row, "skipped"))
            printf("%33s %.*s: %s\n", "", length, line, json_get_text(row, "skipped"));
        else
            printf("%10.1f %10.1f %10.1f%c %.*s\n", time_of(row, "vendor_us"),
                   time_of(row, "default_us"), time_of(row, "best_us"),
                   json_get_count(row, "planned") ? '*' : ' ', length, line);
    }
    printf("\nSwept %d of %d matmuls. The %d marked * are in %s.\n", progress->done, count,
           progress->winners, request->output);
    if (progress->step_ms > 0)
        printf("The plan saves %.3g ms of GPU time in each step of %.1f ms.\n",
               progress->saved_ms_per_step, progress->step_ms);
    else
        puts("The records have no timed steps, so the saving for each step is not known.");
}

static void print_json(const Progress *progress, int count, const Request *request) {
    json_object *summary = json_object_new_object();
    json_set_text(summary, "plan", request->output);
    json_set_int(summary, "recorded", count);
    json_set_int(summary, "planned", progress->winners);
    if (progress->step_ms > 0) {
        json_set_real(summary, "step_ms", progress->step_ms);
        json_set_real(summary, "saved_ms_per_step", progress->saved_ms_per_step);
    }
    json_set_bool(summary, "interrupted", interruption);
    json_set(summary, "matmuls", json_object_get(progress->results));
    output_json(summary);
    json_object_put(summary);
}

static bool open_jobs_cublas(const Request *request, int version, Gpu *gpu) {
    char soname[32];
    snprintf(soname, sizeof soname, "libcublasLt.so.%d", version / 10000);
    bool opened = gpu_open(request->cublas_library ? request->cublas_library : soname, gpu);
    if (opened && gpu->cublas->version == version)
        return true;
    command_error("it needs a GPU, and the job's cuBLAS %d.%d.%d: name its %s with --cublas",
                  version / 10000, version / 100 % 100, version % 100, soname);
    return false;
}

static int tune(const Workload *workload, const Request *request) {
    Gpu gpu;
    if (!open_jobs_cublas(request, workload->matmuls[0].matmul.choice.library, &gpu))
        return EXIT_FAILURE;
    PlanOrigin origin = {gpu.context->model, gpu.context->device->sm_count, gpu.cublas->version};
    Progress progress = {plan_file_new(&origin), json_object_new_array(),
                         .step_ms = workload->step_ms};
    deadline = now() + (double)request->seconds;
    signal(SIGINT, note_interruption);
    signal(SIGTERM, note_interruption);
    bool saved = sweep_all(&gpu, workload, request, &progress);
    if (saved)
        (request->json ? print_json : print_results)(&progress, workload->count, request);
    json_object_put(progress.plan);
    json_object_put(progress.results);
    return !saved ? EXIT_FAILURE : interruption ? 128 + interruption : EXIT_SUCCESS;
}

static bool can_write(const char *path) {
    char *copy = command_format("%s", path);
    bool writable = access(dirname(copy), W_OK) == 0;
    if (!writable)
        command_error("cannot write %s: %s", path, strerror(errno));
    free(copy);
    return writable;
}

static int tune_main(int argc, char **argv) {
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"seconds", required_argument, NULL, 's'},
                                            {"cublas", required_argument, NULL, 'c'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    Request request = {.seconds = DEFAULT_SECONDS};
    for (int option; (option = command_next_option(argc, argv, options)) != -1;) {
        if (option == 'o')
            request.output = command_typed_path("--output", optarg);
        else if (option == 's')
            request.seconds = command_number("--seconds", optarg, 1, MAX_SECONDS);
        else if (option == 'c')
            request.cublas_library =
                strchr(optarg, '/') ? command_typed_path("--cublas", optarg) : optarg;
        else
            request.json = true;
    }
    if (optind == argc || !request.output)
        return command_usage_error("name a folder of records, and the plan to write with -o");
    if (!can_write(request.output))
        return EXIT_FAILURE;
    static Workload workload;
    workload_read(argv + optind, argc - optind, &workload);
    if (!workload.records)
        return command_error("there are no records in %s; a job leaves them in SHUNT_DIR",
                             argv[optind]);
    if (!workload.count)
        return command_error("the records hold no matmul that can be tuned");
    return tune(&workload, &request);
}

const Command command_tune = {
    .name = "tune",
    .summary = "measure kernels for the matmuls that a run recorded",
    .help =
        "usage: shunt tune DIR... -o PLAN [--seconds N] [--cublas LIBRARY] [--json]\n\n"
        "Times cuBLASLt's kernels for the recorded matmuls, the most expensive first, and writes\n"
        "the winners to PLAN, for SHUNT_PLAN. Run it on an idle GPU of the job's kind. PLAN is\n"
        "rewritten after each winner, so an interrupted run keeps its results.\n\n"
        "  -o, --output PLAN  the file to write\n"
        "  --seconds N        the time budget (default 120)\n"
        "  --cublas LIBRARY   the job's libcublasLt, if it is not on the library path;\n"
        "                     PyTorch's is under site-packages/nvidia\n",
    .main = tune_main,
};
