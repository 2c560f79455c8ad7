/* Chooses which of a linked graph's steps run together, and in what order. */
#pragma once

#include "rules/chain/draft.h"
#include "rules/device/device.h"

enum {
    CUT_LAUNCH_US =
        2 /* A kernel keeps the device about this long, besides the time for its bytes. */
};

/* Returns steps of one space that can run next, given the steps that are left. They may overtake
 * steps on which they do not depend. */
StepSet cut_next_group(const Graph *graph, StepSet left);

/* Cuts a group into legal pieces of at most `longest` launches, so that they move the fewest bytes.
 * Returns the number of pieces, which must run in order. */
int cut_group(const Graph *graph, StepSet group, int longest, const Device *device,
              StepSet pieces[GRAPH_MAX_STEPS]);

/* Returns what the whole graph costs when it is cut in that way, with each kernel counted as bytes.
 */
int64_t cut_all_bytes(const Graph *graph, const Device *device);
