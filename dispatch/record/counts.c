#include "dispatch/record/counts.h"

#include "dispatch/check/shadow.h"
#include "dispatch/ledger.h"
#include "dispatch/record/format.h"
#include "shim/hash.h"

#include <inttypes.h>

enum {
    KERNEL_NAME_BYTES = 256,
    MAX_WORKLOAD_OPS = 1024
};

typedef struct {
    unsigned hashes[MAX_WORKLOAD_OPS];
    int count;
} OpSet;

typedef struct {
    json_object *chosen, *declined, *kernels, *chain_ends;
    /* These count the calls that were never decoded into an op. */
    uint64_t forwarded[DECLINE_COUNT];
    OpSet fusable_ops, unfusable_ops;
} Rows;

static void set_if_any(json_object *row, const char *key, uint64_t count) {
    if (count)
        json_set_int(row, key, (int64_t)count);
}

static void add_to(json_object *record, const char *key, uint64_t count) {
    json_set_int(record, key, json_get_count(record, key) + (int64_t)count);
}

static void note_op(OpSet *set, const char *line) {
    unsigned hash = hash_bytes(line, strlen(line));
    for (int i = 0; i < set->count; i++)
        if (set->hashes[i] == hash)
            return;
    if (set->count < MAX_WORKLOAD_OPS)
        set->hashes[set->count++] = hash;
}

static json_object *add_op(json_object *list, const char *line, RuleId rule) {
    json_object *row = json_append(list, json_object_new_object());
    json_set_text(row, "op", line);
    if (rule != RULE_NONE)
        json_set_text(row, "rule", rules[rule].name);
    return row;
}

static void set_plan(json_object *row, const LedgerEntry *entry) {
    char plan[PLAN_LINE_BYTES];
    TextBuffer buffer = TEXT_BUFFER(plan);
    PlanFields fields;
    rules_describe(entry->plan, &fields);
    plan_print(&fields, &buffer);
    json_set_text(row, "plan", plan);
}

static void add_chosen(Rows *rows, const LedgerEntry *entry, const char *line) {
    json_object *row = add_op(rows->chosen, line, entry->plan->rule);
    set_plan(row, entry);
    set_if_any(row, "substituted", entry->calls[OUTCOME_SUBSTITUTED]);
    set_if_any(row, "observed", entry->calls[OUTCOME_OBSERVED]);
    set_if_any(row, "saved_ns", ledger_gain_ns(entry, OUTCOME_SUBSTITUTED));
    set_if_any(row, "possible_ns", ledger_gain_ns(entry, OUTCOME_OBSERVED));
}

static void add_declined(Rows *rows, const LedgerEntry *entry, const char *line, Outcome outcome) {
    json_object *row = add_op(rows->declined, line, entry->plan->rule);
    json_set_text(row, "reason", decline_sentences[ledger_reason(entry, outcome)]);
    if (entry->decline == DECLINE_ADVICE)
        set_plan(row, entry);
    set_if_any(row, "forwarded", entry->calls[outcome]);
    set_if_any(row, "possible_ns", ledger_gain_ns(entry, outcome));
}

static void add_entry(void *context, const LedgerEntry *entry) {
    Rows *rows = context;
    char line[OP_LINE_BYTES];
    TextBuffer buffer = TEXT_BUFFER(line);
    op_print(&entry->op, &buffer);
    OpKind kind = entry->op.kind;
    bool may_fuse = kind == OP_MAP || kind == OP_REDUCE || kind == OP_NORM;
    if (kind != OP_CHAIN)
        note_op(may_fuse ? &rows->fusable_ops : &rows->unfusable_ops, line);
    if (entry->calls[OUTCOME_SUBSTITUTED] || entry->calls[OUTCOME_OBSERVED])
        add_chosen(rows, entry, line);
    for (Outcome outcome = OUTCOME_DECLINED; outcome <= OUTCOME_FAILED; outcome++)
        if (entry->calls[outcome])
            add_declined(rows, entry, line, outcome);
}

static void add_chain_end(Rows *rows, const char *cause, uint64_t chains) {
    json_object *row = json_append(rows->chain_ends, json_object_new_object());
    json_set_text(row, "cause", cause);
    set_if_any(row, "ended", chains);
}

static void add_tally(void *context, const LedgerTally *tally) {
    Rows *rows = context;
    char name[KERNEL_NAME_BYTES];
    TextBuffer buffer = TEXT_BUFFER(name);
    text_append(&buffer, "%s", tally->name);
    if (tally->reason == DECLINE_NONE)
        return add_chain_end(rows, name, tally->calls);
    json_object *row = json_append(rows->kernels, json_object_new_object());
    json_set_text(row, "name", name);
    if (tally->reason != DECLINE_NO_RULE)
        json_set_text(row, "reason", decline_sentences[tally->reason]);
    set_if_any(row, "forwarded", tally->calls);
    rows->forwarded[tally->reason] += tally->calls;
}

static int64_t row_gain(const json_object *row) {
    return json_get_count(row, "saved_ns") + json_get_count(row, "possible_ns");
}

static int64_t row_calls(const json_object *row) {
    return json_get_count(row, "substituted") + json_get_count(row, "observed") +
           json_get_count(row, "forwarded") + json_get_count(row, "ended");
}

/* A kernel with a reason is one that a rule might have covered, so it is listed before the
 * others. */
static int64_t row_has_reason(const json_object *row) {
    return *json_get_text(row, "reason") != 0;
}

static int compare_rows(const void *left, const void *right) {
    static int64_t (*const measures[])(const json_object *) = {row_gain, row_has_reason, row_calls};
    for (int i = 0; i < COUNT_OF(measures); i++) {
        int64_t a = measures[i](*(json_object *const *)left);
        int64_t b = measures[i](*(json_object *const *)right);
        if (a != b)
            return a > b ? -1 : 1;
    }
    return 0;
}

/* Moves the first `limit` rows by rank to `kept`, frees `rows`, and returns the kept rows'
 * calls. */
static int64_t keep_first(json_object *rows, size_t limit, json_object *kept) {
    int64_t calls = 0;
    if (rows)
        json_object_array_sort(rows, compare_rows);
    for (size_t i = 0; i < limit && i < json_length(rows); i++)
        calls += row_calls(json_append(kept, json_object_get(json_object_array_get_idx(rows, i))));
    json_object_put(rows);
    return calls;
}

static void add_rule(json_object *record, const LedgerTotals *totals, RuleId rule) {
    ShadowResults checks = shadow_results(rule);
    const struct {
        const char *key;
        uint64_t count;
    } counts[] = {
        {"substituted", totals->calls[rule][OUTCOME_SUBSTITUTED]},
        {"observed", totals->calls[rule][OUTCOME_OBSERVED]},
        {"saved_ns", totals->gain_ns[rule][OUTCOME_SUBSTITUTED]},
        {"possible_ns", totals->gain_ns[rule][OUTCOME_OBSERVED]},
        {"saved_launches", totals->gain_launches[rule][OUTCOME_SUBSTITUTED]},
        {"possible_launches", totals->gain_launches[rule][OUTCOME_OBSERVED]},
        {"saved_bytes", totals->gain_bytes[rule][OUTCOME_SUBSTITUTED]},
        {"possible_bytes", totals->gain_bytes[rule][OUTCOME_OBSERVED]},
        {"checked", checks.checked},
        {"mismatches", checks.mismatches},
    };
    json_object *row = NULL;
    if (totals->calls[rule][OUTCOME_SUBSTITUTED] || totals->calls[rule][OUTCOME_OBSERVED])
        row = json_append(json_object_object_get(record, "rules"), json_object_new_object());
    json_set_text(row, "rule", rules[rule].name);
    for (int i = 0; i < COUNT_OF(counts); i++) {
        add_to(row, counts[i].key, counts[i].count);
        add_to(record, counts[i].key, counts[i].count);
    }
    json_set_bool(row, "quarantined", checks.first_mismatch);
    if (checks.first_mismatch)
        add_op(json_object_object_get(record, "quarantined"), checks.first_mismatch, rule);
}

static void add_queue(json_object *record) {
    uint64_t queued = ledger_queued[OUTCOME_SUBSTITUTED];
    uint64_t observed = ledger_queued[OUTCOME_OBSERVED];
    if (!queued && !observed)
        return;
    json_object *row =
        json_append(json_object_object_get(record, "rules"), json_object_new_object());
    json_set_text(row, "rule", rules[RULE_LAUNCH_QUEUE].name);
    add_to(row, "substituted", queued);
    add_to(row, "observed", observed);
}

static void add_reasons(json_object *record, const Rows *rows, const LedgerTotals *totals) {
    json_object *reasons = json_set(record, "reasons", json_object_new_array());
    for (Decline reason = 0; reason < DECLINE_COUNT; reason++) {
        uint64_t calls = rows->forwarded[reason] + totals->forwarded[reason];
        add_to(record, "forwarded", calls);
        json_object *row = calls ? json_append(reasons, json_object_new_object()) : NULL;
        json_set_text(row, "name", decline_names[reason]);
        json_set_text(row, "reason", decline_sentences[reason]);
        set_if_any(row, "forwarded", calls);
    }
}

/* Jobs that make the same ops have the same workload, whatever their mode. Which maps, sums and
 * norms run alone and which in chains depends on timing, so they count only in a job that has
 * nothing else. */
static void add_workload(json_object *record, const Rows *rows) {
    const OpSet *ops = rows->unfusable_ops.count ? &rows->unfusable_ops : &rows->fusable_ops;
    uint64_t sum = 0;
    for (int i = 0; i < ops->count; i++)
        sum += ops->hashes[i];
    char workload[32];
    TextBuffer buffer = TEXT_BUFFER(workload);
    if (ops->count)
        text_append(&buffer, "%d-%" PRIx64, ops->count, sum);
    json_set_text(record, "workload", workload);
}

void record_add_counts(json_object *record) {
    Rows rows = {.chosen = json_object_new_array(),
                 .declined = json_object_new_array(),
                 .kernels = json_object_new_array(),
                 .chain_ends = json_object_new_array()};
    LedgerTotals totals;
    ledger_visit(&(LedgerVisitor){add_entry, add_tally, &rows}, &totals);

    add_workload(record, &rows);
    add_reasons(record, &rows, &totals);
    json_set(record, "rules", json_object_new_array());
    json_set(record, "quarantined", json_object_new_array());
    for (RuleId rule = 0; rule < RULE_COUNT; rule++)
        add_rule(record, &totals, rule);
    add_queue(record);

    json_object *ops = json_set(record, "ops", json_object_new_array());
    json_object *kernels = json_set(record, "kernels", json_object_new_array());
    int64_t listed = keep_first(rows.chosen, RECORD_MAX_CHOSEN, ops);
    listed += keep_first(rows.declined, RECORD_MAX_DECLINED, ops);
    listed += keep_first(rows.kernels, RECORD_MAX_KERNELS, kernels);
    json_set_int(record, "unlisted", row_calls(record) - listed);
    keep_first(rows.chain_ends, RECORD_MAX_CHAIN_ENDS,
               json_set(record, "chain_ends", json_object_new_array()));
}
