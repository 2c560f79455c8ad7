/* Serves the memsets and the copies within the device that come out of a queue. Each function takes
 * a Transfer. A copy may be held as a step, and a memset of bytes as a bystander. */
#pragma once

#include "dispatch/cuda/stopwatch.h"
#include "dispatch/queue/queue.h"
#include "hooks/cuda/driver_hooks.h"

typedef struct {
    DriverCall call;
    bool has_run; /* In mode observe, the job has made the call itself, in this lap. */
    LapId lap;
} Transfer;

QueueIssue transfer_issue_alone, transfer_issue_byte_fill, transfer_issue_copy;

/* Times a copy within the device for the profile. Memsets are too short to matter there. */
LapId transfer_begin_lap(const DriverCall *copy);
