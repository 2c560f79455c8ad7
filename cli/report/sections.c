#include "cli/report/sections.h"

const char sections_estimate_note[] =
    "Times saved are estimates from each op's size, summed over processes. To measure: shunt ab";

/* clang-format off */
#define SAVED       {"saved_ns", "saved (est.)", CELL_TIME, false}
#define POSSIBLE    {"possible_ns", "could save (est.)", CELL_TIME, false}
#define COUNT(key)  {#key, #key, CELL_COUNT, false}
#define TEXT(key)   {#key, #key, CELL_TEXT, false}
#define HOURS       {"gpu_hours_per_day", "GPU-hours a day", CELL_HOURS, false}
#define OP          {"op", "op", CELL_CODE, false}

const Section sections[] = {
    {"unreadable", "Files that could not be read", SECTION_ALARMING, {TEXT(file), TEXT(error)}},
    {"quarantined", "Wrong results found by shadow checks", SECTION_ALARMING,
     {TEXT(job), COUNT(processes), TEXT(rule), OP}},
    {"plan_differences", "Ranks whose plans differ", SECTION_ALARMING,
     {TEXT(job), COUNT(processes), {"ranks", "ranks", CELL_LIST, false}, OP,
      {"plan", "these", CELL_CODE, true}, {"usual_plan", "the others", CELL_CODE, true}}},
    {"notes", "Notes", SECTION_ALARMING, {TEXT(job), COUNT(processes), TEXT(note)}},
    {"profiles", "Where a step's time goes", SECTION_MAIN,
     {TEXT(job), TEXT(mode), {"step_ns", "step", CELL_TIME, false},
      {"busy_share", "GPU busy", CELL_SHARE, false}, {"waits_for", "waits for", CELL_TEXT, false},
      {"predicted_speedup", "predicted speed-up", CELL_RATIO, false},
      {"taken_off_ns", "taken off (est.)", CELL_TIME, false}, HOURS,
      {"largest", "largest", CELL_TEXT, true}}},
    {"advice", "Source changes that would do better", SECTION_MAIN,
     {TEXT(job), {"step_saving_ns", "saves about", CELL_TIME, false},
      {"step_share", "of a step", CELL_SHARE, false}, TEXT(advice),
      {"op", "seen in", CELL_CODE, true}}},
    {"tryouts", "Timed against stock in the running job", SECTION_MAIN,
     {TEXT(job), TEXT(part), COUNT(processes), {"pairs", "pairs of steps", CELL_COUNT, false},
      {"speedup", "speed-up", CELL_RATIO, false}, TEXT(verdict)}},
    {"ab_tests", "Measured by shunt ab", SECTION_DETAIL,
     {TEXT(job), {"a", "A", CELL_TEXT, false}, {"a_step_ns", "step", CELL_TIME, false},
      {"a_run_ns", "run", CELL_TIME, false}, {"b", "B", CELL_TEXT, false},
      {"b_step_ns", "step", CELL_TIME, false}, {"b_run_ns", "run", CELL_TIME, false},
      {"speedup", "speed-up", CELL_RATIO, false}, {"low", "95% from", CELL_RATIO, false},
      {"high", "to", CELL_RATIO, false}}},
    {"arms", "Canary arms", SECTION_DETAIL,
     {TEXT(arm), COUNT(jobs), COUNT(processes), {"unfinished", "running or killed", CELL_COUNT, false},
      COUNT(substituted), COUNT(observed), COUNT(mismatches), SAVED, POSSIBLE}},
    {"comparisons", "Measured step time of work that ran in both arms", SECTION_DETAIL,
     {{"control_jobs", "control jobs", CELL_COUNT, false},
      {"control_step_ns", "step", CELL_TIME, false},
      {"canary_jobs", "canary jobs", CELL_COUNT, false},
      {"canary_step_ns", "step", CELL_TIME, false},
      {"speedup", "speed-up", CELL_RATIO, false}, TEXT(program),
      {"example_job", "such as job", CELL_TEXT, false}}},
    {"uncompared", "Canary jobs that could not be compared", SECTION_DETAIL,
     {TEXT(job), {"reason", "why", CELL_TEXT, false}}},
    {"jobs", "Jobs", SECTION_DETAIL,
     {TEXT(job), TEXT(arm), TEXT(mode), COUNT(processes),
      {"unfinished", "running or killed", CELL_COUNT, false}, COUNT(steps),
      {"step_ns", "step", CELL_TIME, false}, HOURS, SAVED, POSSIBLE,
      {"graph_replays", "graph replays (not in est.)", CELL_COUNT, false},
      {"reproducible", "reproducible", CELL_NO, false}, TEXT(device), TEXT(framework)}},
    {"rules", "Rules", SECTION_MAIN,
     {TEXT(rule), COUNT(substituted), COUNT(observed), SAVED, POSSIBLE, COUNT(checked),
      COUNT(mismatches)}},
    {"fusion", "What chains save", SECTION_MAIN,
     {TEXT(rule), {"saved_launches", "launches saved", CELL_COUNT, false},
      {"saved_bytes", "traffic saved", CELL_BYTES, false},
      {"possible_launches", "could save launches", CELL_COUNT, false},
      {"possible_bytes", "could save traffic", CELL_BYTES, false}}},
    {"reasons", "Why calls were forwarded", SECTION_MAIN, {COUNT(forwarded), TEXT(reason)}},
    {"chosen", "Ops with a plan", SECTION_DETAIL,
     {SAVED, POSSIBLE, COUNT(substituted), COUNT(observed), TEXT(rule), OP,
      {"plan", "plan", CELL_CODE, true}}},
    {"declined", "Ops left to the vendor", SECTION_DETAIL,
     {POSSIBLE, COUNT(forwarded), TEXT(rule), OP, {"reason", "why", CELL_TEXT, true}}},
    {"chain_ends", "What most often ended a chain", SECTION_DETAIL,
     {{"ended", "times", CELL_COUNT, false}, {"cause", "cause, or the next kernel", CELL_CODE, false}}},
    {"kernels", "Commonest other kernels", SECTION_DETAIL,
     {COUNT(forwarded), {"name", "kernel", CELL_CODE, false}, {"reason", "why", CELL_TEXT, true}}},
    {0},
};
/* clang-format on */

bool section_is_numeric(const Column *column) {
    return column->kind == CELL_COUNT || column->kind == CELL_TIME || column->kind == CELL_BYTES ||
           column->kind == CELL_RATIO || column->kind == CELL_SHARE || column->kind == CELL_HOURS;
}

const char *section_cell(const json_object *row, const Column *column, Figure *figure) {
    json_object *value = json_object_object_get(row, column->key);
    int64_t count = json_get_count(row, column->key);
    switch (column->kind) {
    case CELL_COUNT:
        *figure = output_count(count);
        return count ? figure->text : "";
    case CELL_TIME:
        *figure = output_duration((double)count);
        return count ? figure->text : "";
    case CELL_BYTES:
        *figure = output_bytes((double)count);
        return count ? figure->text : "";
    case CELL_RATIO:
        snprintf(figure->text, sizeof figure->text, "%.3fx", json_object_get_double(value));
        return value ? figure->text : "";
    case CELL_SHARE:
        snprintf(figure->text, sizeof figure->text, "%.0f%%", 100 * json_object_get_double(value));
        return value ? figure->text : "";
    case CELL_HOURS:
        snprintf(figure->text, sizeof figure->text, "%.1f", json_object_get_double(value));
        return json_object_get_double(value) >= 0.05 ? figure->text : "";
    case CELL_NO:
        return count ? "" : "no";
    case CELL_LIST:
        return json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN);
    default:
        return json_get_text(row, column->key);
    }
}

static bool has_value(json_object *rows, const Column *column) {
    Figure figure;
    JSON_FOR_EACH (row, rows)
        if (*section_cell(row, column, &figure))
            return true;
    return false;
}

int section_columns(const Section *section, json_object *rows, const Column **columns) {
    int count = 0;
    for (int i = 0; i < SECTION_MAX_COLUMNS && section->columns[i].key; i++)
        if (has_value(rows, &section->columns[i]))
            columns[count++] = &section->columns[i];
    return count;
}
