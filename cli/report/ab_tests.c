#include "cli/report/ab_tests.h"

#include <math.h>
#include <string.h>

static double real_of(const json_object *object, const char *key) {
    double number = json_object_get_double(json_object_object_get(object, key));
    return number >= 0 && number < 1e12 ? number : 0;
}

static int compare_runs(const void *left, const void *right) {
    return strcmp(json_get_text(*(json_object *const *)left, "run"),
                  json_get_text(*(json_object *const *)right, "run"));
}

void ab_tests_add(json_object *rows, const json_object *record, const char *job) {
    static const char *const keys[2][3] = {{"a", "a_step_ns", "a_run_ns"},
                                           {"b", "b_step_ns", "b_run_ns"}};
    static const char *const ratios[] = {"speedup", "low", "high"};
    const json_object *result = json_object_object_get(record, "ab_result");
    const char *run = json_get_text(result, "run");
    if (!*run)
        return;
    JSON_FOR_EACH (known, rows)
        if (!strcmp(json_get_text(known, "run"), run))
            return;
    json_object *row = json_append(rows, json_object_new_object());
    json_set_text(row, "job", job);
    json_set_text(row, "run", run);
    for (int arm = 0; arm < 2; arm++) {
        const json_object *side = json_object_object_get(result, keys[arm][0]);
        json_set_text(row, keys[arm][0], json_get_text(side, "setting"));
        json_set_int(row, keys[arm][1], llround(1e6 * real_of(side, "step_ms")));
        json_set_int(row, keys[arm][2], llround(1e6 * real_of(side, "run_ms")));
    }
    for (size_t i = 0; i < sizeof ratios / sizeof *ratios; i++)
        json_set_real(row, ratios[i], real_of(result, ratios[i]));
    json_object_array_sort(rows, compare_runs);
}
