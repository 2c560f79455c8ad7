/* Works out how long a timed step takes without its timing, in stock and with the observed plans.
 * The job's thread, the launcher and the GPU each take the laps in turn, and wait for each other as
 * they would in the job. So it shows where faster kernels would leave the GPU waiting for its host.
 */
#pragma once

#include "dispatch/profile/profile.h"

/* The queue takes this many times a launch's own time off the job's thread, which also makes fewer
 * calls of the runtime. It is fitted to the jobs in bench/ on an H200. */
static const double queued_launch_times = 1.4;

typedef struct {
    double before_ns, after_ns;
} Replay;

/* A host's pace changes from step to step, so a step is replayed with hosts that take from half to
 * twice as long as the timed one. */
enum {
    REPLAY_PACES = 9
};

typedef struct {
    Replay at[REPLAY_PACES];
} Replays;

/* The laps must be in the order of their launches. Each launch holds its thread for `launch_ns`. */
Replays replay_step(const TimedStep *step, double launch_ns, bool has_launcher);

/* Returns the replay of a step whose kernels take `size` times as long, at the pace that best
 * explains a measured step of `step_ns`. */
Replay replay_of_usual_step(const Replays *replays, double size, double step_ns);
