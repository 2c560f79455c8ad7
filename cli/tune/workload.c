#include "cli/tune/workload.h"

#include "cli/command.h"
#include "cli/output.h"
#include "cli/records.h"
#include "dispatch/record/format.h"
#include "rules/matmul/product_model.h"
#include "rules/matmul/steps.h"
#include "rules/rules.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    json_object *calls_by_line;
    int records;
    /* These count only the records that have steps. */
    json_object *stepped_calls_by_line;
    double steps, ms_in_steps;
} Totals;

/* A folded or padded matmul never runs as the one kernel that a plan file could name. */
static bool is_rearranged(const json_object *row) {
    const char *rule = json_get_text(row, "rule");
    return !*json_get_text(row, "reason") && (!strcmp(rule, rules[RULE_MATMUL_FOLD].name) ||
                                              !strcmp(rule, rules[RULE_MATMUL_PAD].name));
}

static void add_rows(json_object *calls_by_line, const json_object *rows) {
    JSON_FOR_EACH (row, rows) {
        if (is_rearranged(row))
            continue;
        const char *line = json_get_text(row, "op");
        int64_t calls = json_get_count(calls_by_line, line) + json_get_count(row, "substituted") +
                        json_get_count(row, "observed") + json_get_count(row, "forwarded");
        json_object_object_add(calls_by_line, line, json_object_new_int64(calls));
    }
}

static void add_record(json_object *record, const char *path, void *context) {
    (void)path;
    Totals *totals = context;
    add_rows(totals->calls_by_line, json_object_object_get(record, "ops"));
    totals->records++;
    double steps = (double)json_get_count(record, "steps");
    if (steps > 0)
        add_rows(totals->stepped_calls_by_line, json_object_object_get(record, "ops"));
    totals->steps += steps;
    totals->ms_in_steps += steps * (double)json_get_count(record, "step_ns") / 1e6;
}

/* A trial needs scalars on the host, and a result that integers can check. */
static bool is_tunable(const MatmulOp *matmul) {
    for (MatmulRole role = 0; role < MATMUL_OPERANDS; role++)
        if (matmul->operand[role].type == DTYPE_F64)
            return false;
    return matmul->choice.library && !matmul->self_tuned && !steps_can_cut(matmul) &&
           matmul->beta != BETA_DEVICE && matmul->activation != ACTIVATION_GELU &&
           (matmul->compute == COMPUTE_F32 || matmul->compute == COMPUTE_TF32);
}

static int compare_costs(const void *left, const void *right) {
    const RecordedMatmul *a = left;
    const RecordedMatmul *b = right;
    return a->cost != b->cost ? (a->cost < b->cost) - (a->cost > b->cost)
                              : strcmp(a->line, b->line);
}

static void name_unread(json_object *unread) {
    JSON_FOR_EACH (item, unread) {
        fputs("shunt tune: skipped ", stderr);
        output_text(stderr, json_get_text(item, "file"));
        fputs(": ", stderr);
        output_text(stderr, json_get_text(item, "error"));
        fputc('\n', stderr);
    }
    json_object_put(unread);
}

static double per_step(const Totals *totals, double amount) {
    return totals->steps > 0 ? amount / totals->steps : 0;
}

void workload_read(char *const *paths, int path_count, Workload *workload) {
    Totals totals = {json_object_new_object(), 0, json_object_new_object()};
    name_unread(records_read(paths, path_count, RECORD_PREFIX, add_record, &totals));
    size_t lines = (size_t)json_object_object_length(totals.calls_by_line);
    *workload = (Workload){command_alloc((lines + 1) * sizeof(RecordedMatmul)), 0, totals.records,
                           per_step(&totals, totals.ms_in_steps)};
    /* Only the order of the estimates matters, so any GPU's will do. */
    const Device *device = device_find("h100");
    json_object_object_foreach (totals.calls_by_line, line, value) {
        char text[OP_LINE_BYTES];
        TextBuffer buffer = TEXT_BUFFER(text);
        Op op;
        if (!op_parse(line, device, &buffer, &op) || op.kind != OP_MATMUL ||
            !is_tunable(&op.matmul))
            continue;
        op.matmul.planned = false;
        op_print(&op, &buffer);
        int64_t calls = json_object_get_int64(value);
        workload->matmuls[workload->count++] = (RecordedMatmul){
            op.matmul, command_format("%s", text), calls,
            per_step(&totals, (double)json_get_count(totals.stepped_calls_by_line, line)),
            (double)calls * product_model_us(device, &op.matmul)};
    }
    qsort(workload->matmuls, (size_t)workload->count, sizeof(RecordedMatmul), compare_costs);
    json_object_put(totals.calls_by_line);
    json_object_put(totals.stepped_calls_by_line);
}
