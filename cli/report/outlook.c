#include "cli/report/outlook.h"

#include <math.h>
#include <string.h>

/* These are multiples of the time for which a profiled launch holds its thread, fitted to both
 * suites on an H200. The first is what the queue takes off that thread for each launch. The second
 * is all that PyTorch does on the host for one. */
static const double queued_launch_times = 1.3, op_launch_times = 2.2;
static const double least_gap_share = 0.015; /* Even a busy GPU rests between kernels. */
/* A launch that is saved takes only its own gap with it. The rest of the idle time, such as that
 * after a wait, stays. */
static const double launch_gap_ns = 1000;
static const double no_launcher_slowdown = 1.05, least_speedup = 1.02;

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

/* Time in kernels is got back only as far as the GPU sets the pace, and time in launches as far as
 * the host does. With faster kernels, the host may come to. */
static void predict(const json_object *profile, Outlook *outlook) {
    double launches = total_of(profile, "launches"), kernels = total_of(profile, "ns");
    double launching = launches * (double)json_get_count(profile, "launch_ns");
    outlook->busy_after = outlook->busy * fmin(total_of(profile, "after_ns") / fmax(kernels, 1), 1);
    double saved_gaps = launch_gap_ns * fmax(launches - total_of(profile, "after_launches"), 0);
    double idle_after = fmax(outlook->step - outlook->busy - saved_gaps, 0);
    double by_host = json_get_count(profile, "has_launcher")
                         ? fmax(outlook->step - queued_launch_times * launching, outlook->step / 2)
                         : outlook->step * no_launcher_slowdown;
    double by_device =
        fmax(outlook->busy_after + idle_after, fmin(op_launch_times * launching, by_host));
    double weight = host_weight(outlook);
    double after = (1 - weight) * fmax(by_device, least_gap_share * outlook->step) +
                   weight * fmax(by_host, outlook->busy_after * (1 + least_gap_share));
    outlook->after =
        after * least_speedup < outlook->step || after > outlook->step ? after : outlook->step;
}

static double queued_launches(const json_object *record) {
    JSON_FOR_EACH (rule, json_object_object_get(record, "rules"))
        if (!strcmp(json_get_text(rule, "rule"), "launch.queue"))
            return (double)json_get_count(rule, "substituted");
    return 0;
}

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
    double gaps = fmax(least_gap_share * busy, launch_gap_ns * total_of(profile, "launches"));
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
