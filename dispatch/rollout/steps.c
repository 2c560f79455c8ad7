#include "dispatch/rollout/steps.h"

#include "dispatch/policy.h"
#include "dispatch/rollout/ab.h"
#include "dispatch/rollout/policy_layers.h"
#include "dispatch/settings/settings.h"
#include "shim/clock.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    KEPT_STEPS = 63,
    PATIENCE_IN_STEPS = 5
};

static const int64_t least_patience_ns = 10 * NS_PER_SECOND;

atomic_bool steps_watched_while_off;
atomic_bool steps_after_backward;
StepWork steps_work_so_far;

typedef _Atomic int64_t History[KEPT_STEPS];

/* A reader may see these from two neighbouring steps, which changes no answer that matters. */
static _Atomic int64_t completed, timed, last_bytes;
static atomic_bool is_disturbed;
static _Atomic int64_t last_end_ns, forgotten_ns;
static History durations_ns, bytes, allocations, held_bytes;

static int64_t growth_of(const Counter *total, Counter *earlier) {
    uint64_t now = *total;
    return (int64_t)(now - atomic_exchange(earlier, now));
}

/* The first step under new settings plans its ops, and is left out too. */
static void forget_times_of_other_settings(void) {
    static _Atomic Policy timed_under;
    Policy policy = policy_in_force();
    if (!policy_has_same_settings(atomic_exchange(&timed_under, policy), policy) && timed &&
        !settings.ab.window) {
        forgotten_ns = steps_typical_ns();
        timed = 0;
        is_disturbed = true;
    }
}

int64_t steps_end(void) {
    if (!atomic_exchange(&steps_after_backward, false))
        return 0;
    int64_t now = clock_now_ns();
    int64_t began = atomic_exchange(&last_end_ns, now);
    static StepWork earlier;
    int64_t step_bytes = growth_of(&steps_work_so_far.bytes, &earlier.bytes);
    int64_t step_allocations = growth_of(&steps_work_so_far.allocations, &earlier.allocations);
    last_bytes = step_bytes;
    if (!atomic_exchange(&is_disturbed, false) && began) {
        int64_t place = timed % KEPT_STEPS;
        durations_ns[place] = now - began;
        bytes[place] = step_bytes;
        allocations[place] = step_allocations;
        held_bytes[place] = steps_work_so_far.held_bytes;
        timed++;
    }
    ab_note_work(completed, step_bytes);
    int64_t step = ++completed;
    policy_layers_commit();
    forget_times_of_other_settings();
    ab_begin_step(step);
    return step;
}

void steps_disturb(void) {
    is_disturbed = true;
}

int64_t steps_last_bytes(void) {
    return last_bytes;
}

static int64_t kept_steps(void) {
    int64_t count = timed;
    return MIN(count, KEPT_STEPS);
}

static int compare_numbers(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* The second quartile is the median. Returns 0 if no step was timed. */
static int64_t quartile(const History history, int which) {
    int64_t sorted[KEPT_STEPS];
    int64_t count = kept_steps();
    if (count < 1)
        return 0;
    for (int64_t i = 0; i < count; i++)
        sorted[i] = history[i];
    qsort(sorted, (size_t)count, sizeof *sorted, compare_numbers);
    return sorted[count * which / 4];
}

int64_t steps_typical_ns(void) {
    return quartile(durations_ns, 2);
}

/* The median would pick one side in a job whose steps are of two kinds in turn. */
int64_t steps_usual_bytes(void) {
    return (quartile(bytes, 1) + quartile(bytes, 3)) / 2;
}

/* The line passes through the medians. It never falls, and is no steeper than in proportion. */
int64_t steps_typical_ns_at(int64_t step_bytes) {
    double usual_ns = (double)steps_typical_ns(), usual_bytes = (double)quartile(bytes, 2);
    double products = 0, squares = 0;
    for (int64_t i = 0; i < kept_steps(); i++) {
        double more_bytes = (double)bytes[i] - usual_bytes;
        products += more_bytes * MIN((double)durations_ns[i] - usual_ns, usual_ns);
        squares += more_bytes * more_bytes;
    }
    double slope =
        products > 0 && usual_bytes > 0 ? MIN(products / squares, usual_ns / usual_bytes) : 0;
    return (int64_t)(usual_ns + slope * ((double)step_bytes - usual_bytes));
}

static void add_quartiles(json_object *record, const char *key, const History history) {
    json_object *quartiles = json_set(record, key, json_object_new_array());
    for (int which = 1; which <= 3; which++)
        json_append(quartiles, json_object_new_int64(quartile(history, which)));
}

void steps_add_to_record(json_object *record) {
    json_set_int(record, "steps", completed);
    json_set_int(record, "step_ns", steps_typical_ns());
    int64_t typical_allocations = quartile(allocations, 2);
    if (!typical_allocations)
        return;
    json_set_int(record, "step_allocations", typical_allocations);
    json_set_int(record, "step_held_bytes", quartile(held_bytes, 2));
    add_quartiles(record, "step_bytes_quartiles", bytes);
    add_quartiles(record, "step_ns_quartiles", durations_ns);
}

/* Until a step has been timed under new settings, the old settings' time stands in. */
bool steps_end_is_expected(void) {
    int64_t typical_ns = steps_typical_ns();
    int64_t patience = PATIENCE_IN_STEPS * (typical_ns ? typical_ns : forgotten_ns);
    return completed && clock_now_ns() - last_end_ns < MAX(patience, least_patience_ns);
}
