/* Trials whose verdicts reach the host late, and the parts in which large outputs are tried. */
#include "dispatch/check/shadow.h"
#include "dispatch/cuda/backend.h"
#include "dispatch/cuda/check/probation_part.h"
#include "dispatch/cuda/check/probation_stage.h"
#include "dispatch/cuda/kernels.h"
#include "dispatch/notes.h"
#include "rules/tensor/arithmetic.h"
#include "shim/log.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

enum {
    ROWS = 24,
    COLUMNS = 32,
    MOST_CALLS = PROBATION_MOST_TRIALS + 8,
    PART_CASES = 1000
};

/* The device writes here, and the host sees it only when the test passes it on. */
static uint32_t device_words[PROBATION_WORDS];
static bool verdicts_are_late;
static Driver real;
static Device device;

static void deliver_verdicts(void) {
    for (int i = 0; i < PROBATION_WORDS; i++)
        probation_words[i] = MAX(probation_words[i], device_words[i]);
}

static CUresult find_device_words(CUdeviceptr *address, void *pages, unsigned flags) {
    (void)flags;
    *address = (CUdeviceptr)(uintptr_t)(verdicts_are_late ? device_words : pages);
    return CUDA_SUCCESS;
}

/* A call is a letter: 'r' has real data, '0' zeros, and with 'x' the vendor computes otherwise. */
typedef struct {
    char letter;
    _Alignas(16) float source[ROWS][COLUMNS];
    float *result;
} Sum;

static bool sum_as_vendor(const void *context, const ElementRange *part) {
    const Sum *sum = context;
    assert_null(part);
    for (int column = 0; column < COLUMNS; column++) {
        double total = sum->letter == 'x';
        for (int row = 0; row < ROWS; row++)
            total += sum->source[row][column];
        sum->result[column] = (float)total;
    }
    return true;
}

typedef struct {
    _Alignas(16) float result[MOST_CALLS][COLUMNS];
    char whose[MOST_CALLS + 1]; /* 's' for Shunt's bits, and 'v' for the vendor's */
} Job;

/* Does what a hook would, forwarding included. */
static char call_sum(Probation *probation, char letter, float *result) {
    Sum sum = {letter, .result = result};
    for (int i = 0; letter != '0' && i < ROWS * COLUMNS; i++)
        sum.source[i / COLUMNS][i % COLUMNS] = (float)(i * i % 101) / 7 - 7;
    Work work = {.call = {{cuda_context_current()},
                          {sum_as_vendor, &sum},
                          .reduce = {(const char *)sum.source, (char *)result, .factor = 1}}};
    parse_op("reduce shape=24x32 dim=0 dtype=f32", &device, &work.op);
    work.plan = *dispatch_plan(&work.op);
    if (!cuda_try(&(Candidate){probation, &work, 1, {1, {{result, COLUMNS}}}}, &cuda_backend))
        sum_as_vendor(&sum, NULL);
    float vendors[COLUMNS];
    sum.result = vendors;
    sum_as_vendor(&sum, NULL);
    return memcmp((char *)vendors, (char *)result, sizeof vendors) ? 's' : 'v';
}

/* Verdicts are held back until the call numbered `delivery`. */
static void run_job(const char *calls, int delivery, Job *job) {
    static char kernels[1000];
    static int kernel_count;
    Probation *probation = probation_of(&kernels[kernel_count++], "sum");
    memset(job, 0, sizeof *job);
    for (int i = 0; calls[i]; i++) {
        verdicts_are_late = i < delivery;
        if (i == delivery)
            deliver_verdicts();
        job->whose[i] = call_sum(probation, calls[i], job->result[i]);
    }
    deliver_verdicts();
}

/* This trial's verdict never arrives. Its wait runs out, and later trials then do not wait. */
static int block_the_device(void **state) {
    (void)state;
    static char kernel;
    _Alignas(16) float result[COLUMNS];
    dispatch_policy();
    log_set_level(LOG_ERROR);
    assert_non_null(cuda_context_current());
    real = driver;
    driver.cuMemHostGetDevicePointer = find_device_words;
    device = *device_find("h100");
    device.min_bytes = 0;
    verdicts_are_late = true;
    assert_int_equal(call_sum(probation_of(&kernel, "sum"), 'r', result), 's');
    memset(device_words, 0, sizeof device_words);
    return 0;
}

static void assert_same_whenever_verdicts_arrive(const char *calls, const char *whose) {
    static Job prompt, late;
    run_job(calls, 0, &prompt);
    assert_string_equal(prompt.whose, whose);
    int count = (int)strlen(calls);
    for (int delivery = MAX(count - 4, 1); delivery <= count; delivery++) {
        run_job(calls, delivery, &late);
        assert_memory_equal(&late, &prompt, sizeof late);
    }
}

TEST(bits_do_not_depend_on_when_a_verdict_arrives) {
    assert_same_whenever_verdicts_arrive("rrr", "sss");
    assert_same_whenever_verdicts_arrive("00r0r", "vvsvs");
    assert_same_whenever_verdicts_arrive("0xrr", "vvvv");
}

TEST(nor_does_the_call_at_which_a_kernel_is_given_up) {
    static Job prompt, late;
    for (int blanks = PROBATION_MOST_TRIALS - 1; blanks <= PROBATION_MOST_TRIALS; blanks++) {
        char calls[MOST_CALLS] = "";
        memset(calls, '0', (size_t)blanks);
        memset(calls + blanks, 'r', 3);
        run_job(calls, 0, &prompt);
        run_job(calls, MOST_CALLS, &late);
        assert_string_equal(prompt.whose + blanks, blanks < PROBATION_MOST_TRIALS ? "sss" : "vvv");
        assert_memory_equal(&late, &prompt, sizeof late);
    }
}

TEST(a_conviction_that_arrives_after_the_last_call_is_reported) {
    static char kernel;
    _Alignas(16) float result[COLUMNS];
    Probation *probation = probation_of(&kernel, "tardy");
    verdicts_are_late = true;
    assert_int_equal(call_sum(probation, 'x', result), 'v');
    assert_false(probation->convicted);
    deliver_verdicts();
    shadow_collect();
    Notes notes;
    notes_read(&notes);
    bool noted = false;
    for (int i = 0; i < notes.note_count; i++)
        noted |= strstr(notes.notes[i], "a tardy kernel") != NULL;
    assert_true(probation->convicted && noted);
}

static CUresult skip_launch(const CUlaunchConfig *config, CUfunction function, void **arguments,
                            void **extra) {
    (void)config, (void)function, (void)arguments, (void)extra;
    return CUDA_SUCCESS;
}

/* No kernel runs, so these addresses are never followed. */
#define ADDRESS(number) ((char *)((uintptr_t)(number) << 36))

static bool count_part(const void *context, const Part *part) {
    for (int i = 0; i < part->subject.output_count; i++) {
        const ShadowView *staged = &part->staged[i];
        assert_int_equal(staged->count, part->views[i].count);
        assert_true(staged->base + staged->count * staged->element_bytes <=
                    ADDRESS(9) + STAGE_BYTES);
    }
    *(uint64_t *)context += part->views[0].count;
    return true;
}

static void draw_large_work(Work *work) {
    const char *type = dtype_names[RANDOM_PICK(DTYPE_F32, DTYPE_BF16)];
    int a = RANDOM_PICK(2, 3, 12, 64, 197, 1024), b = RANDOM_PICK(4, 49, 96, 768, 1001, 4096);
    int c = (3 << 20) / (a * b) + 2 + random_below(40);
    int order[3];
    random_order(order, 3);
    char line[OP_LINE_BYTES];
    int kind = random_below(4);
    if (kind == 0)
        snprintf(line, sizeof line, "permute shape=%dx%dx%d dims=%d,%d,%d dtype=%s", a, b, c,
                 order[0], order[1], order[2], type);
    else if (kind == 1)
        snprintf(line, sizeof line, "reduce shape=%dx%dx%dx%d dim=1 dtype=%s", a,
                 RANDOM_PICK(2, 8, 64), c, b, type);
    else if (kind == 2)
        snprintf(line, sizeof line, "norm fn=layer shape=%dx%d dtype=%s", a * c, b, type);
    else
        snprintf(line, sizeof line, "norm fn=log_softmax shape=%dx%d dtype=%s", 30 + a,
                 RANDOM_PICK(32000, 50257, 128257, 262144), type);
    *work = (Work){.call = {{cuda_context_current()}}};
    parse_op(line, &device, &work->op);
    if (work->op.kind == OP_MAP)
        work->call.map = (MapArguments){{ADDRESS(1), ADDRESS(2)}};
    else if (work->op.kind == OP_REDUCE)
        work->call.reduce = (ReduceArguments){ADDRESS(2), ADDRESS(1), .factor = 1};
    else
        work->call.norm = (NormArguments){ADDRESS(2), .result = ADDRESS(1),
                                          .mean = (float *)ADDRESS(3), (float *)ADDRESS(4)};
}

TEST(a_large_op_that_has_a_plan_has_plans_for_parts_that_make_up_its_output) {
    driver.cuLaunchKernelEx = skip_launch;
    int tried = 0;
    for (int i = 0; i < PART_CASES; i++) {
        Work work;
        draw_large_work(&work);
        if (!dispatch_plan(&work.op))
            continue;
        ShadowSubject whole;
        cuda_describe(&work.call, &work.op, &whole);
        uint64_t elements = 0;
        char line[OP_LINE_BYTES];
        TextBuffer buffer = TEXT_BUFFER(line);
        op_print(&work.op, &buffer);
        if (part_run_each(&work, (CUdeviceptr)(uintptr_t)ADDRESS(9), count_part, &elements))
            fail_msg("a part of this op has no plan: %s", line);
        assert_int_equal(elements, layout_elements(&whole.outputs[0].operand.layout));
        tried++;
    }
    assert_true(tried > PART_CASES / 2);
    driver = real;
}

static bool count_trial(const void *context, const ElementRange *part) {
    (void)part;
    ++*(int *)context;
    return true;
}

TEST(sums_that_could_be_no_evidence_are_not_tried) {
    driver.cuLaunchKernelEx = skip_launch;
    static const char *const lines[] = {"channels pass=sums shape=3211264x64x1 dtype=bf16",
                                        "channels pass=sums shape=802816x64x1 dtype=bf16"};
    for (int i = 0; i < COUNT_OF(lines); i++) {
        int trials = 0;
        Work work = {.call = {{cuda_context_current()},
                              {count_trial, &trials},
                              .channels = {.input = ADDRESS(1),
                                           .gradient = ADDRESS(2),
                                           .totals = {(float *)ADDRESS(3), (float *)ADDRESS(4)}}}};
        parse_op(lines[i], &device, &work.op);
        work.plan = *dispatch_plan(&work.op);
        VendorPointers outputs = {2, {{ADDRESS(3), 64}, {ADDRESS(4), 64}}};
        cuda_try(&(Candidate){probation_of(lines, "batch_norm"), &work, 1, outputs}, &cuda_backend);
        assert_int_equal(trials, i);
    }
    driver = real;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bits_do_not_depend_on_when_a_verdict_arrives),
        cmocka_unit_test(nor_does_the_call_at_which_a_kernel_is_given_up),
        cmocka_unit_test(a_conviction_that_arrives_after_the_last_call_is_reported),
        cmocka_unit_test(a_large_op_that_has_a_plan_has_plans_for_parts_that_make_up_its_output),
        cmocka_unit_test(sums_that_could_be_no_evidence_are_not_tried),
    };
    return cmocka_run_group_tests(tests, block_the_device, NULL);
}
