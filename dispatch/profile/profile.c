#include "dispatch/profile/profile.h"

#include "dispatch/ledger.h"
#include "dispatch/policy.h"
#include "dispatch/profile/measure.h"
#include "dispatch/rollout/steps.h"
#include "dispatch/settings/settings.h"
#include "rules/policy.h"
#include "shim/clock.h"

#include <pthread.h>
#include <sys/param.h>

enum {
    FIRST_STEP = 3, /* Earlier steps load kernels, and try them. */
    LEAST_GAP = 5,  /* It is odd, since a job with two optimisers has two kinds of step. */
    MOST_GAP = 4095,
    /* So many steps are timed early. Each later one has this share of the means. */
    AVERAGED_STEPS = 8,
    BUDGET_SHARE = 100,
    LAP_COST_NS = 10000, /* A lap costs a job that waits for its host about this much. */
    MOST_COST_FACTOR = 5,
    MOST_RESIZING = 2
};

atomic_bool profile_is_timing;
static _Atomic int64_t waits;
_Thread_local Replacement profile_plans;

static int64_t loaded_ns, spent_ns, last_cost_ns, last_step, next_step = FIRST_STEP;
static Policy timed_under;
static atomic_bool had_launcher;

/* The lock guards the profile, which the writer of records reads. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct Profile {
    Policy policy;
    int64_t steps, cost_ns;
    StepFigures means;
} profile;

__attribute__((constructor)) static void note_start(void) {
    loaded_ns = clock_now_ns();
}

void profile_count_wait(void) {
    waits++;
}

static int64_t expected_cost_ns(void) {
    static uint64_t earlier;
    uint64_t total = ledger_queued[OUTCOME_SUBSTITUTED] + ledger_queued[OUTCOME_OBSERVED],
             launches = total - earlier;
    earlier = total;
    return last_cost_ns ? last_cost_ns
           : launches   ? (int64_t)launches * LAP_COST_NS
                        : steps_typical_ns() / 2;
}

bool profile_is_due(int64_t step, bool has_launcher) {
    Policy policy = policy_in_force();
    int64_t cost_ns = expected_cost_ns();
    if (!policy_has_same_settings(policy, timed_under))
        next_step = step + FIRST_STEP - 1;
    timed_under = policy;
    if (!settings.directory[0] || settings.ab.window || policy.mode == MODE_OFF ||
        step < next_step || (spent_ns + cost_ns) * BUDGET_SHARE > clock_now_ns() - loaded_ns)
        return false;
    last_step = step;
    had_launcher = has_launcher;
    waits = 0;
    return true;
}

static void blend(double *mean, double value, double share) {
    *mean += share * (value - *mean);
}

static void blend_means(StepFigures *means, const StepFigures *step, double share) {
    blend(&means->bytes, step->bytes, share);
    blend(&means->busy_ns, step->busy_ns, share);
    blend(&means->collective_ns, step->collective_ns, share);
    blend(&means->launch_ns, step->launch_ns, share);
    blend(&means->waits, step->waits, share);
    for (int i = 0; i < REPLAY_PACES; i++) {
        blend(&means->replays.at[i].before_ns, step->replays.at[i].before_ns, share);
        blend(&means->replays.at[i].after_ns, step->replays.at[i].after_ns, share);
    }
    for (Family family = 0; family < FAMILY_COUNT; family++) {
        Share *mean = &means->families[family];
        blend(&mean->ns, step->families[family].ns, share);
        blend(&mean->launches, step->families[family].launches, share);
        blend(&mean->after_ns, step->families[family].after_ns, share);
        blend(&mean->after_launches, step->families[family].after_launches, share);
    }
}

/* The host's clock would not do, because a host that runs ahead loses its lead in a timed step. */
static int64_t span_ns(const TimedStep *timed) {
    int64_t first = INT64_MAX, last = INT64_MIN;
    for (const Lap *lap = timed->laps; lap < timed->laps + timed->count; lap++) {
        first = MIN(first, lap->began_ns);
        last = MAX(last, lap->ended_ns);
    }
    return timed->count ? last - first : 0;
}

/* A step that took far longer than its laps explain did other work on the host, such as saving a
 * checkpoint. */
void profile_add_step(const TimedStep *timed) {
    int64_t began_ns = clock_now_ns();
    StepFigures step = {.waits = (double)waits};
    bool is_measured = measure_step(timed, had_launcher, &step);
    int64_t typical_ns = MAX(steps_typical_ns_at(timed->bytes), (int64_t)step.busy_ns);
    int64_t usual_cost_ns = timed->timed_launches * LAP_COST_NS,
            delay = span_ns(timed) - typical_ns;
    bool is_typical = delay < 2 * typical_ns + MOST_COST_FACTOR * usual_cost_ns;
    last_cost_ns =
        timed->reading_ns + clock_now_ns() - began_ns + MAX(usual_cost_ns, is_typical ? delay : 0);
    spent_ns += last_cost_ns;
    next_step = last_step + LEAST_GAP;
    if (!is_measured || !is_typical)
        return;
    pthread_mutex_lock(&lock);
    if (!policy_has_same_settings(profile.policy, timed_under))
        profile.steps = 0;
    profile.policy = timed_under;
    profile.cost_ns = spent_ns;
    profile.steps++;
    blend_means(&profile.means, &step, 1.0 / (double)MIN(profile.steps, AVERAGED_STEPS));
    if (profile.steps >= AVERAGED_STEPS)
        next_step = last_step + MIN(last_step | 1, MOST_GAP);
    pthread_mutex_unlock(&lock);
}

static void set_rounded(json_object *object, const char *key, double number) {
    json_set_int(object, key, (int64_t)(number + 0.5));
}

/* Where steps differ in size, the few that were timed can all be small or large ones. Kernels take
 * time only roughly in proportion to the size, so the factor is limited. */
static double usual_size_over_timed(const StepFigures *means) {
    double usual_bytes = (double)steps_usual_bytes();
    return usual_bytes > 0 && means->bytes > 0
               ? MIN(MAX(usual_bytes / means->bytes, 1.0 / MOST_RESIZING), MOST_RESIZING)
               : 1;
}

void profile_add_to_record(json_object *record) {
    pthread_mutex_lock(&lock);
    struct Profile copy = profile;
    pthread_mutex_unlock(&lock);
    if (!copy.steps || !policy_has_same_settings(copy.policy, policy_in_force()))
        return;
    const StepFigures *means = &copy.means;
    double size = usual_size_over_timed(means);
    json_object *object = json_set(record, "profile", json_object_new_object());
    json_set_int(object, "steps", copy.steps);
    json_set_int(object, "cost_ns", copy.cost_ns);
    int64_t step_ns = steps_typical_ns_at((int64_t)(size * means->bytes));
    json_set_int(object, "step_ns", step_ns);
    if (copy.policy.mode == MODE_OBSERVE) {
        Replay replay = replay_of_usual_step(&means->replays, size, (double)step_ns);
        set_rounded(object, "replay_ns", replay.before_ns);
        set_rounded(object, "replay_after_ns", replay.after_ns);
    }
    set_rounded(object, "busy_ns", size * means->busy_ns);
    set_rounded(object, "collective_ns", size * means->collective_ns);
    set_rounded(object, "launch_ns", means->launch_ns);
    set_rounded(object, "waits", means->waits);
    json_set_bool(object, "has_launcher", had_launcher);
    json_object *rows = json_set(object, "families", json_object_new_array());
    for (const Share *share = means->families; share < means->families + FAMILY_COUNT; share++) {
        if (share->launches == 0)
            continue;
        json_object *row = json_append(rows, json_object_new_object());
        json_set_text(row, "family", family_names[share - means->families]);
        set_rounded(row, "ns", size * share->ns);
        set_rounded(row, "launches", share->launches);
        if (copy.policy.mode != MODE_OBSERVE)
            continue;
        set_rounded(row, "after_ns", size * share->after_ns);
        set_rounded(row, "after_launches", share->after_launches);
    }
}
