#include "dispatch/rollout/tryouts.h"

#include "dispatch/policy.h"
#include "dispatch/rollout/evidence.h"
#include "dispatch/rollout/policy_layers.h"
#include "dispatch/rollout/steps.h"
#include "dispatch/settings/settings.h"

#include <pthread.h>

enum {
    TURN_PAIRS = 13, /* The parts take turns of this many pairs. The first pair of each warms up. */
    MOST_TURNS = 8,
    SEASON_STEPS =
        1 << 14 /* After so many steps all is timed again, since a job and its host change. */
};

/* A step without a part that gains is lost time, so where gains are expected, pairs are late and
 * few. */
typedef struct {
    int64_t first_step, pair_steps;
} Schedule;

static const Schedule measured_schedule = {128, 8}, unmeasured_schedule = {2, 2};

static const char *const part_names[TRYOUT_PARTS] = {"chains", "the launch queue",
                                                     "single kernels"};

_Alignas(4096) _Atomic int64_t tryouts_stamps_ns[TRYOUT_STAMPS];

typedef struct {
    bool is_timed, is_first, has_part, counts;
    TryoutPart part;
    int64_t bytes;
} TriedStep;

static TriedStep steps[TRYOUT_STAMPS];
static int64_t unread_step;
static Evidence evidence[TRYOUT_PARTS];
static bool is_settled[TRYOUT_PARTS];

/* The lock guards the findings, which the writer of records reads. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    Finding finding;
    int64_t step;
} findings[TRYOUT_PARTS];

bool tryouts_apply(void) {
    return policy_acts(policy_in_force()) && !settings.ab.window && settings.min_bytes != 0;
}

static bool has_lost(TryoutPart part) {
    return findings[part].finding.standing == STANDING_SLOWER;
}

static TriedStep planned_step(int64_t step, const Schedule *schedule) {
    int64_t since = step % SEASON_STEPS - schedule->first_step;
    int64_t pair = since / schedule->pair_steps, place = since % schedule->pair_steps,
            turn = pair / TURN_PAIRS;
    if (since < 0 || place > 1 || turn >= (int64_t)MOST_TURNS * TRYOUT_PARTS)
        return (TriedStep){0};
    TryoutPart part = (TryoutPart)(turn % TRYOUT_PARTS);
    bool is_timed = !is_settled[part] && !(part == TRYOUT_CHAINS && has_lost(TRYOUT_QUEUE));
    return (TriedStep){is_timed, place == 0, (pair + place) % 2, pair % TURN_PAIRS > 0, part};
}

static void judge(TryoutPart part, int64_t step) {
    Finding finding = evidence_weigh(&evidence[part]);
    is_settled[part] = finding.standing != STANDING_UNCLEAR;
    if (!is_settled[part] && finding.pairs < TURN_PAIRS - 1)
        return;
    pthread_mutex_lock(&lock);
    findings[part].finding = finding;
    findings[part].step = step;
    pthread_mutex_unlock(&lock);
}

/* Returns false if the device has not yet ended the pair that begins with this step. */
static bool read_pair(int64_t first) {
    const TriedStep *pair[] = {&steps[first % TRYOUT_STAMPS], &steps[(first + 1) % TRYOUT_STAMPS]};
    if (!pair[0]->is_timed || !pair[0]->is_first || !pair[0]->counts || !pair[1]->is_timed ||
        is_settled[pair[0]->part])
        return true;
    int64_t stamps[3];
    for (int i = 0; i < 3; i++)
        stamps[i] = tryouts_stamps_ns[(first + i) % TRYOUT_STAMPS];
    if (!stamps[2])
        return false;
    if (stamps[0] && stamps[0] < stamps[1] && stamps[1] < stamps[2]) {
        int with = pair[1]->has_part, without = !with;
        evidence_add(&evidence[pair[0]->part], stamps[without + 1] - stamps[without],
                     stamps[with + 1] - stamps[with], pair[without]->bytes, pair[with]->bytes);
        judge(pair[0]->part, first + 1);
    }
    return true;
}

/* Chains need the queue, so a GPU that has not earned it yet gets it while chains are timed. */
static void set_policy(const TriedStep *step) {
    unsigned aside = 0, earned = 0, timed = 1U << step->part;
    for (TryoutPart part = 0; part < TRYOUT_PARTS; part++) {
        aside |= (unsigned)has_lost(part) << part;
        earned |= (unsigned)(findings[part].finding.standing == STANDING_FASTER) << part;
    }
    if (step->is_timed) {
        aside = step->has_part ? aside & ~timed : aside | timed;
        earned = step->has_part ? earned | timed : earned & ~timed;
        earned |= (unsigned)(step->part == TRYOUT_CHAINS) << TRYOUT_QUEUE;
    }
    policy_layers_set_parts(aside, earned);
}

bool tryouts_begin_step(int64_t step, bool is_measured_hardware) {
    static int64_t last_step;
    TriedStep *before = &steps[(step - 1) % TRYOUT_STAMPS], *now = &steps[step % TRYOUT_STAMPS];
    if (step - 1 != last_step) {
        *before = (TriedStep){0};
        unread_step = step;
    }
    if (step / SEASON_STEPS != last_step / SEASON_STEPS)
        for (TryoutPart part = 0; part < TRYOUT_PARTS; part++) {
            evidence[part] = (Evidence){0};
            is_settled[part] = false;
        }
    last_step = step;
    before->bytes = steps_last_bytes();
    while (unread_step + 2 < step &&
           (read_pair(unread_step) || step - unread_step > TRYOUT_STAMPS / 2))
        unread_step++;
    *now = planned_step(step, is_measured_hardware ? &measured_schedule : &unmeasured_schedule);
    tryouts_stamps_ns[step % TRYOUT_STAMPS] = 0;
    set_policy(now);
    return now->is_timed || before->is_timed;
}

void tryouts_add_to_record(json_object *record) {
    json_object *rows = NULL;
    pthread_mutex_lock(&lock);
    __typeof__(findings[0]) copy[] = {findings[0], findings[1], findings[2]};
    pthread_mutex_unlock(&lock);
    for (TryoutPart part = 0; part < TRYOUT_PARTS; part++) {
        if (!copy[part].finding.pairs)
            continue;
        rows = rows ? rows : json_set(record, "tryouts", json_object_new_array());
        json_object *row = json_append(rows, json_object_new_object());
        json_set_text(row, "part", part_names[part]);
        json_set_text(row, "verdict", standing_sentences[copy[part].finding.standing]);
        json_set_real(row, "speedup", copy[part].finding.speedup);
        json_set_int(row, "pairs", copy[part].finding.pairs);
        json_set_int(row, "step", copy[part].step);
    }
}
