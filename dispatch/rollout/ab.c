#include "dispatch/rollout/ab.h"

#include "dispatch/rollout/policy_layers.h"
#include "dispatch/settings/settings.h"

_Alignas(4096) _Atomic int64_t ab_stamps_ns[AB_MAX_STEPS];
static _Atomic int64_t step_bytes[AB_MAX_STEPS];

void ab_begin_step(int64_t step) {
    if (settings.ab.window && step % settings.ab.window == 0)
        policy_layers_set_arm(&settings.ab_arms[ab_arm_of_step(&settings.ab, step)]);
}

bool ab_wants_stamp(int64_t step) {
    return settings.ab.window && step < AB_MAX_STEPS;
}

void ab_note_work(int64_t step, int64_t bytes) {
    if (ab_wants_stamp(step))
        step_bytes[step] = bytes;
}

void ab_add_to_record(json_object *record) {
    if (!settings.ab.window)
        return;
    json_set_int(record, "ab_window", settings.ab.window);
    json_set_int(record, "ab_growth_step", settings.ab.growth_step);
    int last = AB_MAX_STEPS - 1;
    while (last && !ab_stamps_ns[last])
        last--;
    json_object *times = json_set(record, "ab_step_ns", json_object_new_array());
    json_object *works = json_set(record, "ab_step_bytes", json_object_new_array());
    for (int step = 0; step < last; step++) {
        int64_t began = ab_stamps_ns[step];
        int64_t ended = ab_stamps_ns[step + 1];
        json_append(times, json_object_new_int64(began && ended > began ? ended - began : 0));
        json_append(works, json_object_new_int64(step_bytes[step]));
    }
}
