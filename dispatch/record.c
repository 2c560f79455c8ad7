#include "dispatch/record.h"

#include "dispatch/ledger.h"
#include "dispatch/settings.h"
#include "shim/log.h"

#include <json-c/json.h>
#include <stdio.h>
#include <unistd.h>

static void add_entry(void *list, const LedgerEntry *entry) {
    char line[OP_LINE_BYTES];
    TextBuffer buffer = TEXT_BUFFER(line);
    op_print(&entry->op, &buffer);
    RuleId rule = entry->decision.plan.rule;
    json_object *row = json_object_new_object();
    json_object_object_add(row, "op", json_object_new_string(line));
    json_object_object_add(row, "rule",
                           rule == RULE_NONE ? NULL : json_object_new_string(rules[rule].name));
    json_object_object_add(row, "reason",
                           json_object_new_string(decline_names[entry->decision.decline]));
    json_object_object_add(row, "substituted",
                           json_object_new_uint64(entry->calls[OUTCOME_SUBSTITUTED]));
    json_object_array_add(list, row);
}

static void add_tally(void *list, const LedgerTally *tally) {
    json_object *row = json_object_new_object();
    json_object_object_add(row, "name", json_object_new_string(tally->name));
    json_object_object_add(row, "reason", json_object_new_string(decline_names[tally->reason]));
    json_object_object_add(row, "calls", json_object_new_uint64(tally->calls));
    json_object_array_add(list, row);
}

void record_write(void) {
    char path[PATH_MAX + 32];
    (void)snprintf(path, sizeof path, "%s/%d.json", settings.directory, getpid());
    json_object *list = json_object_new_array();
    LedgerTotals totals;
    ledger_visit(&(LedgerVisitor){add_entry, add_tally, list}, &totals);
    if (json_object_to_file(path, list))
        log_warn("cannot write %s", path);
    json_object_put(list);
}
