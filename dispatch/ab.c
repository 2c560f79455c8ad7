#include "dispatch/ab.h"

#include "dispatch/settings.h"
#include "dispatch/switchboard.h"

#include <stdatomic.h>

static _Atomic int64_t times_ns[AB_MAX_STEPS];

void ab_begin_step(int64_t step) {
    if (settings.ab_window && step % settings.ab_window == 0)
        switchboard_set_arm(&settings.ab_arms[ab_arm_of_window(step / settings.ab_window)]);
}

bool ab_wants_time(int64_t step) {
    return settings.ab_window && step < AB_MAX_STEPS;
}

void ab_set_time(int64_t step, int64_t nanoseconds) {
    if (ab_wants_time(step))
        times_ns[step] = nanoseconds;
}

json_object *ab_times(void) {
    int count = AB_MAX_STEPS;
    while (count && !times_ns[count - 1])
        count--;
    json_object *times = json_object_new_array();
    for (int step = 0; step < count; step++)
        json_append(times, json_object_new_int64(times_ns[step]));
    return times;
}
