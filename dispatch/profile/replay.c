#include "dispatch/profile/replay.h"

#include <sys/param.h>

/* These figures are fitted to the jobs in bench/ on an H200. */
static const double no_launcher_slowdown = 1.05;
static const double launch_gap_ns = 1500; /* A busy GPU rests this long between two kernels. */

/* The timed steps give the host's pace to about the first share, and a replay gives a step's time
 * to about the second. */
static const double pace_error = 0.15, replay_error = 0.03;

static const double paces[REPLAY_PACES] = {0.5, 0.6, 0.7, 0.85, 1, 1.2, 1.4, 1.7, 2};

typedef struct {
    bool has_plans, has_launcher;
    double pace, launch_ns;
} Setting;

/* Each is the time at which one has done all that it was given. */
typedef struct {
    double thread, launcher, device;
} Clocks;

static double thread_ns(const Lap *lap, const Setting *setting, double launches) {
    double ns = (double)(lap->work_ns - lap->work_before_wait_ns) + setting->launch_ns;
    if (setting->has_launcher)
        return MAX(ns - queued_launch_times * launches * setting->launch_ns, ns / 4);
    return setting->has_plans ? no_launcher_slowdown * ns : ns;
}

static void replay_lap(const Lap *lap, const Setting *setting, double launches, Clocks *clocks) {
    clocks->thread += setting->pace * (double)lap->work_before_wait_ns;
    if (lap->follows_wait)
        clocks->thread = MAX(clocks->thread, clocks->device);
    clocks->thread += setting->pace * thread_ns(lap, setting, launches);
    double ns = setting->has_plans ? lap->after_ns : (double)(lap->ended_ns - lap->began_ns);
    if (ns == 0)
        return;
    clocks->launcher = MAX(clocks->launcher, clocks->thread) +
                       (setting->has_launcher ? setting->pace * launches * setting->launch_ns : 0);
    clocks->device = MAX(clocks->device + launches * launch_gap_ns, clocks->launcher) +
                     launches * lap->sole_share * ns;
}

/* The second of two steps counts, since a host starts it with the lead that it has gained. */
static double replay_ns(const TimedStep *step, const Setting *setting) {
    Clocks clocks = {0};
    double began = 0;
    for (int round = 0; round < 2; round++) {
        began = clocks.device;
        for (size_t i = 0; i < step->count; i++)
            replay_lap(&step->laps[i], setting, (double)step->weight, &clocks);
    }
    return clocks.device - began;
}

Replays replay_step(const TimedStep *step, double launch_ns, bool has_launcher) {
    Replays replays;
    for (int i = 0; i < REPLAY_PACES; i++)
        replays.at[i] =
            (Replay){replay_ns(step, &(Setting){false, false, paces[i], launch_ns}),
                     replay_ns(step, &(Setting){true, has_launcher, paces[i], launch_ns})};
    return replays;
}

static double between(double low, double high, double share) {
    return low + share * (high - low);
}

static double squared_miss(double value, double expected, double error) {
    double errors = 2 * (value - expected) / (value + expected) / error;
    return errors * errors;
}

/* Scaling a replay by `size` lengthens the host's work with the kernels, so its pace is scaled too.
 * The best pace is near the timed one, and gives a step near the measured one. */
Replay replay_of_usual_step(const Replays *replays, double size, double step_ns) {
    enum {
        PARTS = 20
    };
    Replay best = {0};
    double least_miss = 0;
    for (int i = 0; i < (REPLAY_PACES - 1) * PARTS; i++) {
        const Replay *low = &replays->at[i / PARTS], *high = low + 1;
        double share = (double)(i % PARTS) / PARTS;
        Replay replay = {size * between(low->before_ns, high->before_ns, share),
                         size * between(low->after_ns, high->after_ns, share)};
        double pace = size * between(paces[i / PARTS], paces[i / PARTS + 1], share);
        double miss = squared_miss(pace, 1, pace_error) +
                      squared_miss(replay.before_ns, step_ns, replay_error);
        if (!i || miss < least_miss) {
            best = replay;
            least_miss = miss;
        }
    }
    return best;
}
