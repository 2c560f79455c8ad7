#include "cli/report/outlook.h"

#include "dispatch/profile/replay.h"

#include <math.h>
#include <string.h>

/* Even a busy GPU rests for at least this share of its time, and this long for each kernel. */
static const double least_gap_share = 0.015, least_gap_ns = 1000;
static const double least_speedup = 1.02;

/* A GPU that idles for less than the first share sets the pace, and from the second on the host
 * does. */
static const double busy_idle_share = 0.08, host_idle_share = 0.28, waiting_share = 0.2;

static double total_of(const json_object *profile, const char *key) {
    double total = 0;
    JSON_FOR_EACH (family, json_object_object_get(profile, "families"))
        total += (double)json_get_count(family, key);
    return total;
}

static double host_weight(const Outlook *outlook) {
    double idle_share = 1 - outlook->busy / outlook->step;
    return fmin(fmax((idle_share - busy_idle_share) / (host_idle_share - busy_idle_share), 0), 1);
}

/* The saving is the difference between the two replays. It is taken off the measured step, which
 * keeps the time that a replay leaves out, such as copies from the host. */
static void predict(const json_object *profile, Outlook *outlook) {
    double share_left = fmin(total_of(profile, "after_ns") / fmax(total_of(profile, "ns"), 1), 1);
    double saved = (double)json_get_count(profile, "replay_ns") -
                   (double)json_get_count(profile, "replay_after_ns");
    double after = fmax(outlook->step - saved, least_gap_share * outlook->step);
    outlook->busy_after = fmin(outlook->busy * share_left, after);
    outlook->after =
        after * least_speedup < outlook->step || after > outlook->step ? after : outlook->step;
}

static double queued_launches(const json_object *record) {
    JSON_FOR_EACH (rule, json_object_object_get(record, "rules"))
        if (!strcmp(json_get_text(rule, "rule"), "launch.queue"))
            return (double)json_get_count(rule, "substituted");
    return 0;
}

/* Time in kernels was got back as far as the GPU sets the pace, and time in launches as far as the
 * host does. */
static void look_back(const json_object *record, const json_object *profile, Outlook *outlook) {
    double on_host = (double)json_get_count(profile, "has_launcher") * queued_launch_times *
                     queued_launches(record) * (double)json_get_count(profile, "launch_ns");
    double weight = host_weight(outlook);
    outlook->before +=
        ((1 - weight) * (double)json_get_count(record, "saved_ns") + weight * on_host) /
        fmax((double)json_get_count(record, "steps"), 1);
}

/* A host that runs ahead of its GPU makes a job's first steps look shorter than they are. */
bool outlook_of(const json_object *record, Outlook *outlook) {
    const json_object *profile = json_object_object_get(record, "profile");
    double busy = (double)json_get_count(profile, "busy_ns");
    if (busy == 0)
        return false;
    double gaps = fmax(least_gap_share * busy, least_gap_ns * total_of(profile, "launches"));
    double step = fmax((double)json_get_count(profile, "step_ns"), busy + gaps);
    *outlook = (Outlook){!strcmp(json_get_text(record, "mode"), "observe"),
                         step,
                         busy,
                         fmin((double)json_get_count(profile, "collective_ns"), busy),
                         step,
                         step,
                         busy};
    if (outlook->is_observed)
        predict(profile, outlook);
    else
        look_back(record, profile, outlook);
    return true;
}

bool outlook_is_host_bound(const Outlook *outlook) {
    return outlook->step - outlook->busy >=
           fmax(waiting_share * outlook->step, outlook->collectives);
}

const char *outlook_waits_for(const Outlook *outlook) {
    if (outlook_is_host_bound(outlook))
        return "its host";
    return outlook->collectives >= waiting_share * outlook->step ? "its collectives"
                                                                 : "its kernels";
}
