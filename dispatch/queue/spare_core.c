#include "dispatch/queue/spare_core.h"

#include "dispatch/settings/settings.h"
#include "shim/clock.h"
#include "shim/cpu_quota.h"
#include "shim/log.h"

#include <sched.h>
#include <sys/param.h>

enum {
    FORGIVEN_SHARE = 20, /* Any thread loses some time, so a twentieth is forgiven. */
    /* Trying again may cost the job as much as was lost, so a launcher stands back this many times
     * as long. */
    STANDING_BACK_FACTOR = 200
};

static const int64_t offer_every_ns = 50000;
static const int64_t least_pause_ns = 200000;
static const int64_t most_debt_ns = 20000000;
static const int64_t longest_standing_back_ns = 30 * NS_PER_SECOND;

atomic_bool spare_core_is_missing;
static _Atomic int64_t retry_at_ns;

static bool has_two_cores(void) {
    cpu_set_t cores;
    return (sched_getaffinity(0, sizeof cores, &cores) || CPU_COUNT(&cores) > 1) &&
           cpu_quota("") >= 2;
}

void spare_core_count(void) {
    if (settings.spare_core == SPARE_CORE_AUTO ? has_two_cores()
                                               : settings.spare_core == SPARE_CORE_ON)
        return;
    retry_at_ns = INT64_MAX;
    spare_core_is_missing = true;
}

static void note_pause(int64_t before_ns, int64_t now_ns) {
    static _Thread_local int64_t debt_ns, debt_since_ns;
    if (now_ns - before_ns < least_pause_ns || settings.spare_core == SPARE_CORE_ON)
        return;
    debt_ns = MAX(debt_ns - (before_ns - debt_since_ns) / FORGIVEN_SHARE, 0) + now_ns - before_ns;
    debt_since_ns = now_ns;
    if (debt_ns < most_debt_ns || spare_core_is_missing)
        return;
    retry_at_ns = now_ns + MIN(debt_ns * STANDING_BACK_FACTOR, longest_standing_back_ns);
    spare_core_is_missing = true;
    log_debug("no core is spare, so the job's threads issue their own launches for a while");
}

/* The thread offers its core now and then. A jump of the clock shows that someone else took it, or
 * that the quota ran out. */
bool spare_core_spin(bool (*is_done)(const void *context), const void *context, int64_t most_ns) {
    int64_t began = clock_now_ns();
    for (int64_t now = began, offered = began; !is_done(context);) {
        if (now - began >= most_ns || !spare_core_exists())
            return false;
        if (now - offered >= offer_every_ns) {
            offered = now;
            sched_yield();
        }
        __builtin_ia32_pause();
        int64_t before = now;
        now = clock_now_ns();
        note_pause(before, now);
    }
    return true;
}

int64_t spare_core_review(void) {
    if (spare_core_is_missing && clock_now_ns() >= retry_at_ns)
        spare_core_is_missing = false;
    return spare_core_is_missing ? retry_at_ns : INT64_MAX;
}
